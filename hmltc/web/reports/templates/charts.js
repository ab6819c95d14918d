// What the charts of both pages share, and the map of the taxonomy.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const INK = "#1c2b36";
const SOFT = "#5a6975";
const GRID = "#e9ecee";
const ACCENT = "#17697a";
const WARM = "#b5502c";
const MOST_TILES = 300; // More could not be read, and would be slow to draw.

const number = (value) => value.toLocaleString("en");
const percent = (share) => `${(share * 100).toFixed(1)}%`;
const shortened = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);
// Plotly reads tags and entities in every label, so all of the user's text goes through this.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function element(tag, text = "", properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function axis(title, more = {}) {
  const spacing = { automargin: true, ticklabelstandoff: 6 };
  return { title: { text: title, standoff: 10 }, gridcolor: GRID, zeroline: false, fixedrange: true, ...spacing, ...more };
}

function draw(id, traces, layout) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: SOFT };
  const hoverlabel = { bgcolor: "#fff", bordercolor: SOFT, align: "left", font: { ...font, color: INK } };
  const margin = { t: 14, r: 20, b: 44, l: 56 };
  const config = { displayModeBar: false, responsive: true };
  return Plotly.react(id, traces, { font, hoverlabel, margin, showlegend: false, ...layout }, config);
}

// Links the rows into a tree of the topics that have papers. A paper may be under several children, so a
// topic's area is that of its children where they add up to more than its own papers.
function tree(topics) {
  const root = { name: "All topics", papers: 0, children: [] };
  topics.forEach((topic) => Object.assign(topic, { above: topics[topic.parent] ?? root, children: [] }));
  for (const topic of [...topics].reverse()) {
    topic.area = Math.max(topic.papers, areaOf(topic.children));
    if (topic.area) topic.above.children.push(topic);
  }
  return root;
}

const areaOf = (topics) => topics.reduce((sum, topic) => sum + topic.area, 0);
const largest = (topics, most) => [...topics].sort((a, b) => b.area - a.area).slice(0, most);
const lineage = (topic) => (topic.above ? [...lineage(topic.above), topic] : [topic]);

// The largest topics in the three levels below `focus`. The others share a tile, which opens like a branch.
function tiles(focus) {
  const drawn = [];
  let parents = [focus];
  for (let level = 0; level < 3; level++) {
    const children = parents.flatMap((topic) => topic.children);
    const shown = new Set(largest(children, Math.max(0, MOST_TILES - drawn.length)));
    for (const parent of parents.filter((topic) => topic.children.some((child) => shown.has(child)))) {
      const rest = parent.children.filter((child) => !shown.has(child));
      drawn.push(...parent.children.filter((child) => shown.has(child)).map((topic) => ({ topic, parent })));
      // In a long flat list, the rest would fill most of the map.
      const room = parent === focus ? areaOf([...shown]) / 6 : Infinity;
      if (rest.length) drawn.push({ topic: restOf(parent, rest, room), parent });
    }
    parents = [...shown];
  }
  return drawn;
}

function restOf(above, children, room) {
  const area = areaOf(children);
  const name = `${number(children.length)} more${area > room ? ", not to scale" : ""}`;
  return { name, above, children, area: Math.min(area, room), isRest: true };
}

// Plotly hides a label that does not fit, so the tiles are drawn first, and each name is then fitted to its own.
function fittedLabels(map, drawn) {
  const ruler = element("canvas").getContext("2d");
  ruler.font = `10px ${getComputedStyle(document.body).fontFamily}`;
  const headings = new Set(drawn.map(({ parent }) => parent));
  const boxes = new Map([...map.querySelectorAll(".slice .surface")].map((tile) => [tile.__data__.data.id, tile.getBBox()]));
  return drawn.map(({ topic }, position) => {
    const { width, height } = boxes.get(String(position)) ?? { width: 0, height: 0 };
    const fits = (text) => ruler.measureText(text).width <= width - 8;
    const lines = wrapped(shortened(topic.name, 120), fits, headings.has(topic) ? 1 : (height - 7) / 13);
    const kept = lines.map((line) => plain(cut(line, fits)));
    return kept.every(Boolean) ? kept.join("<br>") : " ";
  });
}

function wrapped(name, fits, mostLines) {
  const lines = [];
  for (const word of name.trim().split(/\s+/)) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && (lines.length + 1 > mostLines || fits(longer))) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

// A stump of a few letters says nothing, so it gives way to no text.
function cut(line, fits) {
  if (fits(line)) return line;
  for (let most = line.length - 1; most > 4; most--) if (fits(shortened(line, most))) return shortened(line, most);
  return "";
}

const inkOn = ([red, green, blue]) => (0.3 * red + 0.59 * green + 0.11 * blue < 130 ? "#fff" : INK);

// `look` has `describe(topic)` for the hover, `colour(topic)` as [r, g, b], and perhaps a `scale` for the legend.
function drawMap(root, look) {
  let drawn = [];
  async function show(focus) {
    drawn = tiles(focus);
    const steps = lineage(focus).map((topic) => element("button", topic.name, { onclick: () => show(topic) }));
    document.getElementById("trail").replaceChildren(...steps);
    const hidden = { visible: false };
    const layout = { margin: { t: 4, r: 0, b: 0, l: 0 }, uniformtext: { minsize: 10, mode: "hide" } };
    const traces = [treemap(drawn, look), ...(look.scale ? [legend(look.scale)] : [])];
    const map = await draw("map", traces, { ...layout, xaxis: hidden, yaxis: hidden });
    return Plotly.restyle(map, { labels: [fittedLabels(map, drawn)] }, [0]);
  }
  return show(root).then((map) =>
    map.on("plotly_treemapclick", ({ points }) => {
      const topic = drawn[points[0].id]?.topic;
      const branch = topic?.children.length ? topic : topic?.above;
      if (branch) show(branch);
      return false; // Plotly's own zoom knows only the tiles that are drawn.
    }),
  );
}

function treemap(drawn, look) {
  const ids = new Map(drawn.map(({ topic }, position) => [topic, String(position)]));
  const colours = drawn.map(({ topic }) => (topic.isRest ? [233, 236, 238] : look.colour(topic)));
  const hover = (topic) => `<b>${plain(shortened(topic.name, 90))}</b><br>${plain(shortened(topic.id, 90))}<br>`;
  return {
    type: "treemap",
    ids: [...ids.values()],
    parents: drawn.map(({ parent }) => ids.get(parent) ?? ""),
    labels: drawn.map(() => " "),
    values: drawn.map(({ topic }) => topic.area),
    hovertext: drawn.map(({ topic }) => (topic.isRest ? "Click to open" : hover(topic) + look.describe(topic))),
    branchvalues: "total",
    hoverinfo: "text",
    textfont: { size: 10, color: colours.map(inkOn) },
    pathbar: { visible: false },
    tiling: { pad: 2 },
    marker: {
      colors: colours.map((rgb) => `rgb(${rgb})`),
      line: { color: "#fff", width: 1 },
      pad: { t: 20, r: 3, b: 3, l: 3 },
      cornerradius: 3,
    },
  };
}

// An empty trace, for the sake of its colour bar.
function legend({ title, stops }) {
  const colorscale = stops.map((rgb, position) => [position / (stops.length - 1), `rgb(${rgb})`]);
  const colorbar = { title: { text: `${title}<br>&nbsp;` }, thickness: 10, len: 0.6, outlinewidth: 0, tickformat: ".0%" };
  const marker = { color: [0], cmin: 0, cmax: 1, colorscale, colorbar };
  return { type: "scatter", mode: "markers", x: [null], y: [null], hoverinfo: "skip", marker };
}

function shade(stops, share) {
  const place = share * (stops.length - 1);
  const low = Math.min(Math.floor(place), stops.length - 2);
  return stops[low].map((value, i) => Math.round(value + (stops[low + 1][i] - value) * (place - low)));
}
