// The drawn parts of an evaluation. Its colours run from rust to teal, which colour-blind readers can tell apart.

const F1_STOPS = [[230, 143, 108], [248, 238, 214], [98, 178, 188]];
const LISTED = 12;
const PAPERS = rowsOf(DATA.papers);
const SHARES = { ticks: ticks(0, 1, 5), format: (share) => percent(share, 0) };
const SCORES = { ticks: ticks(0, 1, 5), format: (score) => score.toFixed(1) };

for (const topic of TOPICS) {
  const { labelled, given, right } = topic;
  // A ratio with nothing to count must not read as a failure.
  topic.precision = given ? right / given : null;
  topic.recall = labelled ? right / labelled : null;
  topic.f1 = labelled + given ? (2 * right) / (labelled + given) : null;
  topic.missed = labelled - right;
  topic.wrong = given - right;
}

function paperList(title, total, entries) {
  const item = ([position, score]) => {
    const { id, title: text } = PAPERS[position];
    const facts = score === undefined ? id : `${id}, score ${score.toFixed(2)}`;
    return element("li", {}, element("bdi", {}, text), " ", element("small", {}, facts));
  };
  const shown = total > entries.length ? ` (the first ${entries.length})` : "";
  const heading = element("h3", {}, `${title} ${counted(total, "paper")}${shown}`);
  return element("div", {}, heading, entries.length && element("ul", { tabIndex: 0 }, ...entries.map(item)));
}

function confusionLine(label, entries) {
  const items = entries.flatMap(([row, papers], n) => [n && "; ", table.link(TOPICS[row]), ` (${number(papers)})`]);
  return entries.length && element("p", {}, element("span", {}, `${label}: `), ...items);
}

const errorDetails = (topic) => [
  confusionLine("Given in its place", topic.replacedBy),
  confusionLine("It was given in place of", topic.replaces),
  element(
    "div",
    { className: "halves" },
    paperList("Missed on", topic.missed, topic.missedPapers.map((position) => [position])),
    paperList("Wrongly given to", topic.wrong, topic.wrongPapers),
  ),
];

const table = new TopicTable(
  [
    { label: "Trained on", key: "trained", format: number, optional: true },
    { label: "Labelled", key: "labelled", format: number },
    { label: "Missed", key: "missed", format: number, optional: true },
    { label: "Wrongly given", key: "wrong", format: number, optional: true },
    { label: "Precision", key: "precision", format: percent },
    { label: "Recall", key: "recall", format: percent },
    { label: "F1", key: "f1", format: percent, meter: (topic) => topic.f1 ?? 0, optional: true },
  ],
  { sortKey: "labelled", details: errorDetails },
);

/** Fills a table's body. An empty table gives way to the sentence that follows it. */
function fillTable(id, rows) {
  const cells = (row) => row.map((content) => element("td", {}, ...[content].flat()));
  byId(id).tBodies[0].replaceChildren(...rows.map((row) => element("tr", {}, ...cells(row))));
  byId(id).hidden = !rows.length;
  byId(id).nextElementSibling.hidden = rows.length > 0;
}

function listCostliest() {
  const cost = (topic) => topic.missed + topic.wrong;
  const costliest = TOPICS.filter(cost).sort((a, b) => cost(b) - cost(a)).slice(0, LISTED);
  const row = (topic) => [
    table.link(topic),
    number(topic.missed),
    number(topic.wrong),
    [number(cost(topic)), meter(cost(topic) / cost(costliest[0]), "warm")],
  ];
  fillTable("costliest", costliest.map(row));
}

function listConfusions() {
  const pairs = TOPICS.flatMap((label) => label.replacedBy.map(([row, papers]) => ({ label, given: TOPICS[row], papers })));
  const commonest = pairs.sort((a, b) => b.papers - a.papers).slice(0, LISTED);
  fillTable("pairs", commonest.map(({ label, given, papers }) => [table.link(label), table.link(given), number(papers)]));
}

function drawThresholds() {
  const rows = DATA.thresholds.filter((row) => row.threshold !== null);
  const line = (name, key) => ({
    name,
    points: rows
      .filter((row) => row.share_with_topic || key === "recall")
      .map((row) => ({ x: row.threshold, y: row[key], radius: row.is_own ? 6 : 3, hover: `${name}: ${percent(row[key])}` })),
  });
  const lines = [line("Precision", "precision"), line("Recall", "recall")];
  drawChart(byId("thresholds-chart"), { x: { ...SCORES, title: "Threshold" }, y: SHARES, lines });
}

function drawCalibration() {
  const most = Math.max(...DATA.reliability.map((bin) => bin.assigned));
  const points = DATA.reliability.map(({ score, precision, assigned }) => ({
    x: score,
    y: precision,
    radius: 3 + 7 * Math.sqrt(assigned / most),
    hover: `Of ${number(assigned)} that scored about ${score.toFixed(2)}, ${percent(precision)} are right`,
  }));
  const lines = [{ name: "Subjects that are right. A larger dot holds more.", points }];
  drawChart(byId("calibration"), { x: { ...SCORES, title: "Score" }, y: SHARES, lines, hasDiagonal: true });
}

listCostliest();
listConfusions();
drawMap({
  describe: (topic) => `${counted(topic.papers, "paper")}, F1 ${percent(topic.branchF1, 0)}`,
  colour: (topic) => shade(F1_STOPS, topic.branchF1),
  onOpen: (topic) => table.open(topic),
});
byId("scale").style.background = `linear-gradient(to right, ${F1_STOPS.map((stop) => `rgb(${stop})`)})`;
drawAtWidth(byId("thresholds-chart"), drawThresholds);
drawAtWidth(byId("calibration"), drawCalibration);
