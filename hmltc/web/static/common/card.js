// The chosen heading's card: its evidence, what it means, and the relatives that can take its place.

import { button, byId, element, fill } from "./dom.js";
import { marked } from "./paper.js";

const NUMBERED_RELATIVES = 9;
const MOST_SYNONYMS = 8;

export class HeadingCard {
  #fetchCard;
  #onSwap;
  #onAdd;
  #onLeave;
  #heading = null;
  #wanted = null; // the id of the topic whose card is to show: the heading's, or that of a relative
  #loaded = Promise.resolve();
  #relatives = []; // {topic, swap}, in the order of the page

  /** `fetchCard` gets an id. `onSwap` and `onAdd` get a relative. */
  constructor({ fetchCard, onSwap, onAdd, onLeave }) {
    this.#fetchCard = fetchCard;
    this.#onSwap = onSwap;
    this.#onAdd = onAdd;
    this.#onLeave = onLeave;
    byId("relatives").addEventListener("keydown", (event) => this.#onKey(event));
  }

  show(heading, isCalibrated) {
    const isSame = heading?.id === this.#heading?.id && heading?.name === this.#heading?.name;
    this.#heading = heading;
    byId("card-name").textContent = heading?.name ?? "No heading is chosen";
    byId("card-id").textContent = heading && heading.id !== heading.name ? heading.id : "";
    fill(byId("evidence"), ...(heading ? evidence(heading, isCalibrated) : []));
    if (!isSame) this.#look(heading?.id);
  }

  async focus() {
    await this.#loaded;
    this.#relatives[0]?.swap.focus();
  }

  #look(id) {
    this.#wanted = id;
    this.#relatives = [];
    fill(byId("meaning"));
    fill(byId("relatives"));
    byId("card").scrollTo(0, 0);
    if (!id) return;
    this.#loaded = this.#fetchCard(id).then(
      (card) => id === this.#wanted && this.#draw(card),
      (error) => id === this.#wanted && fill(byId("meaning"), element("p", {}, error.message)),
    );
  }

  #lookAtRelative(id) {
    this.#look(id);
    this.focus();
  }

  #draw(card) {
    const isRelative = card.id !== this.#heading.id;
    fill(
      byId("meaning"),
      isRelative && element("h3", {}, `Looking at ${card.name}`),
      card.scope_note && element("p", { className: "scope", dir: "auto" }, card.scope_note),
      card.synonyms.length && synonyms(card.synonyms),
    );
    this.#relatives = [];
    fill(
      byId("relatives"),
      ...this.#group("Itself", isRelative ? [card] : []),
      ...this.#group("Broader", card.parents),
      ...this.#group("Narrower", card.children),
      card.more_children && element("p", { className: "hint" }, `Search for the other ${card.more_children}.`),
    );
  }

  #group(title, topics) {
    if (!topics.length) return [];
    return [element("h3", {}, title), element("ul", {}, ...topics.map((topic) => this.#row(topic)))];
  }

  #row(topic) {
    const place = this.#relatives.length + 1;
    const ariaLabel = `Swap: ${topic.name} in place of ${this.#heading.name}`;
    const swap = button("Swap", () => this.#onSwap(topic), { ariaLabel, tabIndex: place === 1 ? 0 : -1 });
    this.#relatives.push({ topic, swap });
    return element(
      "li",
      {},
      element("span", { className: "place", ariaHidden: "true" }, place <= NUMBERED_RELATIVES && String(place)),
      button(topic.name, () => this.#lookAtRelative(topic.id), { className: "name", tabIndex: -1, dir: "auto" }),
      button("Add", () => this.#onAdd(topic), { ariaLabel: `Add ${topic.name}`, tabIndex: -1 }),
      swap,
    );
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const row = event.target.closest("li");
    const position = this.#relatives.findIndex(({ swap }) => swap.parentNode === row);
    const { topic } = this.#relatives[position];
    const commands = {
      ArrowDown: () => this.#relatives[position + 1]?.swap.focus(),
      ArrowUp: () => this.#relatives[position - 1]?.swap.focus(),
      ArrowRight: () => this.#lookAtRelative(topic.id),
      ArrowLeft: () => this.#leave(),
      Escape: () => this.#leave(),
      "+": () => this.#onAdd(topic),
    };
    this.#relatives.slice(0, NUMBERED_RELATIVES).forEach((relative, n) => {
      commands[n + 1] = () => this.#onSwap(relative.topic);
    });
    if (!Object.hasOwn(commands, event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    commands[event.key]();
  }

  #leave() {
    if (this.#wanted !== this.#heading.id) this.#look(this.#heading.id);
    this.#onLeave();
  }
}

function evidence(heading, isCalibrated) {
  const words = heading.evidence.map(({ text }) => element("mark", { dir: "auto" }, text));
  const passages = heading.passages.map(({ text, spans }) =>
    element("blockquote", { dir: "auto" }, ...marked(text, spans)),
  );
  return [
    words.length && element("p", { className: "words" }, ...words),
    ...heading.reasons.map((reason) => element("p", { className: "reason" }, reason)),
    element("p", { className: "reason" }, scoreInWords(heading.score, isCalibrated)),
    passages.length && element("h3", {}, "Best passages of the full text"),
    ...passages,
  ];
}

function scoreInWords(score, isCalibrated) {
  if (score === null) return "The model did not suggest it.";
  if (!isCalibrated) return `Its score of ${score.toFixed(2)} only ranks it, and is no probability.`;
  return `About ${Math.min(99, Math.round(100 * score))} in 100 suggestions with this score are right.`;
}

function synonyms(names) {
  const first = element("p", { className: "synonyms", dir: "auto" }, names.slice(0, MOST_SYNONYMS).join("; "));
  const rest = names.slice(MOST_SYNONYMS);
  if (!rest.length) return first;
  const summary = element("summary", {}, `${rest.length} more`);
  return element("div", {}, first, element("details", {}, summary, rest.join("; ")));
}
