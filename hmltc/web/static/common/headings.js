// The list of a paper's headings. Only a row's box decides: a click on the rest of it just looks.

import { element, fill } from "./dom.js";

const CAPTIONS = { "runner-up": "Runners-up", record: "Only in the record" };

export class HeadingList {
  #list;
  #onChoose;
  #onToggle;
  #rows = [];

  /** Both callbacks get a heading's id. */
  constructor(list, { onChoose, onToggle }) {
    this.#list = list;
    this.#onChoose = onChoose;
    this.#onToggle = onToggle;
  }

  draw(headings) {
    this.#rows = headings.map((heading, position) => this.#row(heading, position + 1));
    const items = this.#rows.flatMap(({ heading, item }, position) => {
      const caption = heading.group !== headings[position - 1]?.group && CAPTIONS[heading.group];
      return [caption && element("li", { className: "caption" }, caption), item];
    });
    const none = !headings.length && element("li", { className: "none" }, "The model suggests nothing.");
    fill(this.#list, ...items, none);
  }

  update(ticks, chosenId) {
    for (const { heading, item, box, note } of this.#rows) {
      const state = stateOf(heading, ticks.has(heading.id));
      const isChosen = heading.id === chosenId;
      item.className = isChosen ? `${state} chosen` : state;
      note.textContent = state === "added" || state === "rejected" ? state : "";
      box.checked = ticks.has(heading.id);
      box.tabIndex = isChosen ? 0 : -1;
    }
  }

  focus(id) {
    const row = this.#rows.find(({ heading }) => heading.id === id);
    (row?.box ?? this.#list).focus({ preventScroll: true });
    row?.item.scrollIntoView({ block: "nearest" });
  }

  #row(heading, place) {
    const box = element("input", { type: "checkbox", ariaLabel: heading.name });
    box.onchange = () => this.#onToggle(heading.id);
    const note = element("em", { className: "state" });
    const item = element(
      "li",
      { onclick: () => this.#onChoose(heading.id) },
      element("span", { className: "place", ariaHidden: "true" }, String(place)),
      element("label", {}, box),
      element(
        "span",
        { className: "about", title: heading.name },
        element("bdi", { className: "name" }, heading.name),
        heading.shares_name && element("bdi", { className: "context" }, heading.context),
      ),
      note,
      heading.in_record && element("span", { className: "in-record", title: "The record has it already" }, "◆"),
      score(heading.score),
    );
    return { heading, item, box, note };
  }
}

function stateOf(heading, isTicked) {
  if (heading.group === "given") return isTicked ? "kept" : "rejected";
  return isTicked ? "added" : "offered";
}

function score(value) {
  if (value === null) return element("span", { className: "score" });
  const bar = element("i");
  bar.style.width = `${100 * value}%`;
  return element("span", { className: "score" }, element("span", { className: "bar" }, bar), value.toFixed(2));
}
