// A paper's record, with the evidence for one heading marked in it.

import { byId, element, fill } from "./dom.js";

const MARKED_FIELDS = ["title", "abstract", "keywords"];
const MOST_AUTHORS = 12;

/** The text as nodes, with a <mark> round each {start, end}. Spans may overlap. */
export function marked(text, spans) {
  const characters = Array.from(text); // Spans count code points, and strings do not.
  const isMarked = characters.map(() => false);
  for (const span of spans) isMarked.fill(true, span.start, span.end);
  // Two marked words in a row read better as one phrase.
  characters.forEach((character, n) => {
    if (character === " " && isMarked[n - 1] && isMarked[n + 1]) isMarked[n] = true;
  });
  const nodes = [];
  let start = 0;
  for (let end = 1; end <= characters.length; end++) {
    if (isMarked[end] === isMarked[start]) continue;
    const run = characters.slice(start, end).join("");
    nodes.push(isMarked[start] ? element("mark", {}, run) : run);
    start = end;
  }
  return nodes;
}

export function showRecord(paper) {
  const authors = paper.authors.slice(0, MOST_AUTHORS).join("; ");
  const others = paper.authors.length - MOST_AUTHORS;
  byId("authors").textContent = others > 0 ? `${authors}, and ${others} more` : authors;
  byId("source").textContent = [paper.venue, paper.publisher, paper.year].filter(Boolean).join(" · ");
  byId("classes").textContent = paper.classes.join("; ");
  byId("paper").scrollTo(0, 0);
}

export function markEvidence(paper, heading) {
  const spans = heading?.evidence.flatMap((evidence) => evidence.spans) ?? [];
  for (const field of MARKED_FIELDS) {
    const own = spans.filter((span) => span.field === field);
    fill(byId(field), ...marked(paper[field], own));
  }
}

/** Scrolls only if no mark is in view, so that the text does not jump from heading to heading. */
export function revealEvidence() {
  const pane = byId("paper");
  const frame = pane.getBoundingClientRect();
  const boxes = [...pane.querySelectorAll("mark")].map((mark) => mark.getBoundingClientRect());
  if (!boxes.length || boxes.some((box) => box.top >= frame.top && box.bottom <= frame.bottom)) return;
  pane.scrollBy(0, boxes[0].top - frame.top - frame.height / 3);
}
