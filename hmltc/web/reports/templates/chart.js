// A line chart in SVG. The page has each chart's figures as a table too.

const LINE_COLOURS = ["#17697a", "#b5502c", "#54629e", "#5e8042", "#c9971f", "#a04a8c", "#4aa3d8", "#5a5048"];
const CHART = { height: 280, left: 50, right: 18, top: 12, bottom: 42 };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Round values that cover the range in about `count` steps, none of them under `least`. */
function ticks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / count, least) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const last = Math.max(Math.ceil(high / step), first + 1);
  return Array.from({ length: last - first + 1 }, (_, n) => (first + n) * step);
}

/** An axis has `ticks` and a `format`. A line has a `name` and `points`: {x, y, hover, and perhaps a radius}. */
function drawChart(container, { x, y, lines, hasDiagonal }) {
  const { height, left, right, top, bottom } = CHART;
  const width = container.clientWidth;
  const scale = ({ ticks: all }, from, to) => (value) => from + ((value - all[0]) / (all.at(-1) - all[0])) * (to - from);
  const across = scale(x, left, width - right);
  const up = scale(y, height - bottom, top);
  const label = (text, attributes) => shape("text", { "text-anchor": "middle", ...attributes }, text);
  const parts = [
    ...y.ticks.map((tick) => shape("line", { class: "grid", x1: left, x2: width - right, y1: up(tick), y2: up(tick) })),
    ...y.ticks.map((tick) => label(y.format(tick), { x: left - 8, y: up(tick) + 4, "text-anchor": "end" })),
    ...x.ticks.map((tick) => label(x.format(tick), { x: across(tick), y: height - bottom + 18 })),
    label(x.title, { x: (left + width - right) / 2, y: height - 4 }),
  ];
  if (hasDiagonal) parts.push(shape("line", { class: "diagonal", x1: across(0), y1: up(0), x2: across(1), y2: up(1) }));
  const legend = element("ul", { className: "legend" });
  lines.forEach(({ name, points }, position) => {
    const colour = LINE_COLOURS[position];
    const path = points.map((point) => `${across(point.x)},${up(point.y)}`).join(" ");
    const dot = ({ radius = 3, hover, ...point }) =>
      shape("circle", { cx: across(point.x), cy: up(point.y), r: radius, fill: colour }, shape("title", {}, hover));
    parts.push(shape("polyline", { points: path, stroke: colour }), ...points.map(dot));
    const key = element("i");
    key.style.background = colour;
    legend.append(element("li", {}, key, name));
  });
  const chart = shape("svg", { width, height, role: "img", "aria-label": container.dataset.label }, ...parts);
  container.replaceChildren(chart, legend);
}
