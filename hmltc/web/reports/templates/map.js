// The map of the taxonomy. It shows one level at a time: a paper may lie under several of a topic's children, so
// they would not fit inside it to scale.

const MOST_TILES = 60; // More could not be read.

/** A rectangle for each size, largest first, that together fill the box (Bruls et al. 2000, squarified treemaps). */
function squarify(sizes, box) {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const free = { ...box };
  const waiting = sizes.map((size) => (size / sum(sizes)) * box.width * box.height);
  const rectangles = [];
  while (waiting.length) {
    const isColumn = free.width >= free.height;
    const side = isColumn ? free.height : free.width;
    const worstAspect = (areas) => {
      const thickness = sum(areas) / side;
      return Math.max(areas[0] / thickness ** 2, thickness ** 2 / areas.at(-1));
    };
    const strip = [waiting.shift()];
    while (waiting.length && worstAspect([...strip, waiting[0]]) <= worstAspect(strip)) strip.push(waiting.shift());
    const thickness = sum(strip) / side;
    let offset = 0;
    for (const area of strip) {
      const length = area / thickness;
      if (isColumn) rectangles.push({ x: free.x, y: free.y + offset, width: thickness, height: length });
      else rectangles.push({ x: free.x + offset, y: free.y, width: length, height: thickness });
      offset += length;
    }
    free[isColumn ? "x" : "y"] += thickness;
    free[isColumn ? "width" : "height"] -= thickness;
  }
  return rectangles;
}

/** The colour at a share of the way along a scale of [red, green, blue] stops. */
function shade(stops, share) {
  const place = share * (stops.length - 1);
  const low = Math.min(Math.floor(place), stops.length - 2);
  return `rgb(${stops[low].map((value, n) => Math.round(value + (stops[low + 1][n] - value) * (place - low)))})`;
}

/** `describe` and `colour` get a topic. `onOpen` gets one that has no narrower topic with papers. */
function drawMap({ describe, colour, onOpen }) {
  const map = byId("map");
  const withPapers = (topic) => topic.children.filter((child) => child.papers).sort((a, b) => b.papers - a.papers);
  let trail = [{ topic: ROOT, skipped: 0 }];

  function go(steps) {
    trail = steps;
    draw();
    map.querySelector("button")?.focus();
  }

  function tile(topic, { x, y, width, height }) {
    const hasNarrower = withPapers(topic).length > 0;
    const label = [element("b", {}, topic.name), element("small", {}, describe(topic))];
    const made = element(
      "button",
      { type: "button", title: `${topic.name}: ${describe(topic)}`, className: hasNarrower ? "branch" : "" },
      element("span", { hidden: width < 54 || height < 24 }, ...label),
    );
    made.ariaLabel = made.title;
    made.onclick = () => (hasNarrower ? go([...trail, { topic, skipped: 0 }]) : onOpen(topic));
    Object.assign(made.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
    made.style.background = colour(topic);
    return made;
  }

  function draw() {
    const { topic, skipped } = trail.at(-1);
    const all = withPapers(topic).slice(skipped);
    const shown = all.slice(0, MOST_TILES);
    const box = { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight };
    const rectangles = squarify(shown.map((child) => child.papers), box);
    map.replaceChildren(...shown.map((child, position) => tile(child, rectangles[position])));
    // Half a figure would read as another.
    const overfull = [...map.children].filter((made) => made.scrollHeight > made.clientHeight);
    for (const made of overfull) made.querySelector("small").hidden = true;
    const nameOf = (step) => (step.skipped ? `after the first ${number(step.skipped)}` : step.topic.name);
    byId("trail").replaceChildren(...trail.map((step, n) => linkButton(nameOf(step), () => go(trail.slice(0, n + 1)))));
    const rest = all.length - shown.length;
    const onward = () => go([...trail, { topic, skipped: skipped + MOST_TILES }]);
    byId("map-rest").replaceChildren(rest ? linkButton(`Go on to the ${counted(rest, "smaller topic")}`, onward) : "");
  }

  map.onkeydown = (event) => {
    if (event.key === "Escape" && trail.length > 1) go(trail.slice(0, -1));
  };
  drawAtWidth(map, draw);
}
