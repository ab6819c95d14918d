// The charts of an evaluation. Its colours run from rust to teal, which colour-blind readers can tell apart.

const F1_STOPS = [[160, 62, 32], [226, 146, 96], [246, 234, 208], [116, 182, 184], [16, 88, 106]];

function drawCoverage(points, cleared) {
  const hover = (point) =>
    `Cutoff ${point.cutoff.toFixed(3)}<br>${percent(point.coverage)} of papers<br>${percent(point.precision)} precision`;
  const trace = (some, style) => ({
    x: some.map((point) => point.coverage),
    y: some.map((point) => point.precision),
    hovertext: some.map(hover),
    hoverinfo: "text",
    cliponaxis: false,
    ...style,
  });
  const lowest = Math.min(0.85, ...points.map((point) => point.precision));
  const curve = trace(points, { mode: points.length > 20 ? "lines" : "lines+markers", line: { color: ACCENT, width: 2.5 } });
  return draw("coverage", [curve, trace(cleared ? [cleared] : [], { mode: "markers", marker: { color: WARM, size: 11 } })], {
    xaxis: axis("Papers accepted, surest first", { range: [0, 1.001], tickformat: ".0%" }),
    yaxis: axis("Precision", { range: [Math.max(0, lowest - 0.03), 1.005], tickformat: ".0%" }),
    shapes: [{ type: "line", x0: 0, x1: 1, y0: 0.9, y1: 0.9, line: { color: WARM, width: 1, dash: "dot" } }],
  });
}

function drawCalibration(bins) {
  const most = Math.max(...bins.map((bin) => bin.assigned));
  const trace = {
    x: bins.map((bin) => bin.score),
    y: bins.map((bin) => bin.precision),
    hovertext: bins.map((bin) => `${number(bin.assigned)} scored about ${bin.score.toFixed(2)}<br>${percent(bin.precision)} are right`),
    hoverinfo: "text",
    mode: "lines+markers",
    cliponaxis: false,
    line: { color: ACCENT, width: 1.5 },
    marker: { color: ACCENT, opacity: 1, size: bins.map((bin) => 5 + 17 * Math.sqrt(bin.assigned / most)) },
  };
  return draw("calibration", [trace], {
    xaxis: axis("Score (a larger dot holds more assignments)", { range: [0, 1] }),
    yaxis: axis("Assigned topics that are right", { range: [0, 1], tickformat: ".0%" }),
    shapes: [{ type: "line", x0: 0, x1: 1, y0: 0, y1: 1, layer: "below", line: { color: SOFT, width: 1, dash: "dot" } }],
  });
}

// A ratio with nothing to count is 0 in the figures, but must not read as a failure here.
for (const topic of DATA.topics) {
  if (!topic.assigned) topic.precision = null;
  if (!topic.papers) topic.recall = null;
  if (!topic.assigned && !topic.papers) topic.f1 = null;
}
const root = tree(DATA.topics);
drawTable(DATA.topics, [
  { label: "Trained on", key: "training_papers", format: number },
  { label: "Papers", key: "papers", format: number },
  { label: "Assigned", key: "assigned", format: number },
  { label: "Precision", key: "precision", format: percent },
  { label: "Recall", key: "recall", format: percent },
  { label: "F1", key: "f1", format: percent, meter: (topic) => topic.f1 ?? 0 },
]);
Promise.all([
  drawMap(root, {
    describe: (topic) => `Papers: ${number(topic.papers)}<br>F1: ${percent(topic.f1)}`,
    colour: (topic) => shade(F1_STOPS, topic.f1),
    scale: { title: "F1", stops: F1_STOPS },
  }),
  drawCoverage(DATA.coverage, DATA.cleared),
  drawCalibration(DATA.reliability),
]).then(() => document.body.classList.add("drawn"));
