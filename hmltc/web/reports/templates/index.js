// The charts of an index.

const BRANCH_COLOURS = [
  [23, 105, 122], [181, 80, 44], [84, 98, 158], [94, 128, 66], [160, 116, 28],
  [140, 78, 122], [52, 112, 168], [122, 96, 78], [44, 126, 104], [90, 105, 117],
];
const points = (change) => (change ? `${change > 0 ? "+" : "−"}${Number(Math.abs(change * 100).toPrecision(2))}` : "0");

function drawMoves(moved) {
  const topics = [...moved].sort((a, b) => a.change - b.change);
  const places = topics.map((_, place) => place); // Two topics may have one name.
  const reach = 115 * Math.max(...topics.map((topic) => Math.abs(topic.change)));
  const trace = {
    type: "bar",
    orientation: "h",
    x: topics.map((topic) => topic.change * 100),
    y: places,
    text: topics.map((topic) => points(topic.change)),
    textposition: "outside",
    hovertext: topics.map((topic) => `${plain(topic.id)}<br>Now ${percent(topic.share)} of the collection`),
    hoverinfo: "text",
    marker: { color: topics.map((topic) => (topic.change > 0 ? ACCENT : WARM)) },
  };
  const ticktext = topics.map((topic) => plain(shortened(topic.name, 44)));
  return draw("moved", [trace], {
    height: 60 + 26 * topics.length,
    xaxis: axis("", { range: [-reach, reach], zeroline: true, zerolinecolor: SOFT }),
    yaxis: axis("", { tickvals: places, ticktext, showgrid: false, tickfont: { color: INK, size: 13 } }),
  });
}

const root = tree(DATA.topics);
const branches = new Map(largest(root.children, Infinity).map((topic, place) => [topic, place]));
const largestShare = DATA.topics.reduce((most, topic) => Math.max(most, topic.share), 0) || 1;
drawTable(DATA.topics, [
  { label: "Papers", key: "papers", format: number },
  { label: "Share", key: "share", format: percent, meter: (topic) => topic.share / largestShare },
  ...(DATA.compared ? [{ label: "Change, in points", key: "change", format: points }] : []),
]);
Promise.all([
  drawMap(root, {
    describe: (topic) => `Papers: ${number(topic.papers)}<br>${percent(topic.share)} of the collection`,
    colour(topic) {
      const [, branch, ...below] = lineage(topic);
      const own = BRANCH_COLOURS[branches.get(branch) % BRANCH_COLOURS.length];
      return shade([own, [255, 255, 255]], below.length ? (below.length % 2 ? 0.68 : 0.85) : 0);
    },
  }),
  DATA.moved.length && drawMoves(DATA.moved),
  DATA.years?.years.length && drawYears(DATA.years, DATA.topics),
]).then(() => document.body.classList.add("drawn"));
