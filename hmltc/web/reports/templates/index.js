// The drawn parts of an index's report.

const SHARE_STOPS = [[232, 242, 243], [116, 186, 194]];

const share = (topic) => topic.papers / (DATA.papers || 1);
const points = (change) => (change ? `${change > 0 ? "+" : "−"}${Number(Math.abs(change * 100).toPrecision(2))}` : "0");
const largestShare = TOPICS.reduce((most, topic) => Math.max(most, share(topic)), 0) || 1;
for (const topic of TOPICS) topic.share = share(topic);

function narrowerLine(topic) {
  const used = topic.children.filter((child) => child.papers).sort((a, b) => b.papers - a.papers);
  const items = used.flatMap((child, n) => [n && "; ", table.link(child), ` (${number(child.papers)})`]);
  return [element("p", {}, element("span", {}, "Narrower, with papers: "), ...(used.length ? items : ["none"]))];
}

const table = new TopicTable(
  [
    { label: "As a heading", key: "headings", format: number },
    { label: "With narrower", key: "papers", format: number },
    { label: "Share", key: "share", format: percent, meter: (topic) => topic.share / largestShare, optional: true },
    ...(DATA.compared ? [{ label: "Change, in points", key: "change", format: points }] : []),
  ],
  { sortKey: "headings", details: narrowerLine },
);

/** A line for each of the largest topics directly below the one that is chosen. */
function drawYears(over) {
  const counts = new Map(over.topics.map(({ row, papers }) => [TOPICS[row], papers]));
  const below = (topic) => [...counts.keys()].filter((child) => topic.children.includes(child));
  const branches = [];
  (function list(topic, depth) {
    if (branches.includes(topic) || !below(topic).length) return;
    branches.push(topic);
    byId("years-branch").append(new Option("\u00a0\u00a0".repeat(depth) + topic.name));
    for (const child of below(topic)) list(child, depth + 1);
  })(ROOT, 0);

  function draw() {
    const isShare = byId("years-measure").value === "share";
    const format = isShare ? (value) => `${Number((100 * value).toFixed(1))}%` : number;
    const shown = below(branches[byId("years-branch").selectedIndex] ?? ROOT).slice(0, LINE_COLOURS.length);
    const lines = shown.map((topic) => ({
      name: topic.name,
      points: counts.get(topic).map((papers, n) => ({
        x: over.years[n],
        y: isShare ? papers / over.papers[n] : papers,
        hover: `${topic.name}, ${over.years[n]}: ${number(papers)} of ${counted(over.papers[n], "paper")}`,
      })),
    }));
    const highest = Math.max(0, ...lines.flatMap((line) => line.points.map((point) => point.y)));
    const years = ticks(over.years[0], over.years.at(-1), byId("years").clientWidth / 90, 1);
    const y = { ticks: ticks(0, highest, 5, isShare ? 0 : 1), format };
    drawChart(byId("years"), { x: { ticks: years, format: String, title: "Year" }, y, lines });

    const row = (tag, cells) => element("tr", {}, ...cells.map((text) => element(tag, {}, text)));
    byId("years-table").replaceChildren(
      row("th", ["Year", ...lines.map((line) => line.name)]),
      ...over.years.map((year, n) => row("td", [String(year), ...lines.map((line) => format(line.points[n].y))])),
    );
  }
  byId("years-branch").onchange = byId("years-measure").onchange = draw;
  drawAtWidth(byId("years"), draw);
}

drawMap({
  describe: (topic) => `${counted(topic.papers, "paper")}, ${percent(topic.share)}`,
  colour: (topic) => shade(SHARE_STOPS, Math.sqrt(topic.share / largestShare)),
  onOpen: (topic) => table.open(topic),
});
if (DATA.years?.years.length) drawYears(DATA.years);
