// What both pages are built round: a paper, its headings with their ticks, and the chosen heading's card.

import { HeadingCard } from "./card.js";
import { byId, isTextBox } from "./dom.js";
import { HeadingList } from "./headings.js";
import { markEvidence, revealEvidence, showRecord } from "./paper.js";

const NEXT_DIGIT_MS = 800;
const GROUPS = ["given", "added", "runner-up", "record"];
const UNSCORED = { group: "added", score: null, in_record: false, evidence: [], reasons: [], passages: [] };

export class Desk {
  paper = null;
  ticks = null;
  headings = [];
  isLocked = false; // While a decision is on its way, the ticks must stay as they were sent.
  #chosenId = null;
  #typed = { digits: "", time: 0 };
  #onChange;
  #list;
  #card;

  /** `fetchCard` gets a topic's id. `onChange` is called after each change of the ticks. */
  constructor({ fetchCard, onChange }) {
    this.#onChange = onChange;
    this.#list = new HeadingList(byId("headings"), {
      onChoose: (id) => this.choose(id),
      onToggle: (id) => this.#change(this.ticks.has(id) ? { remove: [id] } : { add: [id] }, id),
    });
    this.#card = new HeadingCard({
      fetchCard,
      onSwap: (topic) => this.add(topic, this.#chosenId),
      onAdd: (topic) => this.add(topic),
      onLeave: () => this.focus(),
    });
  }

  get ticked() {
    return this.headings.filter((heading) => this.ticks.has(heading.id));
  }

  /** Opens on the heading `start`, or else on the first. It does not take the focus. */
  show(paper, ticks, start) {
    this.paper = paper;
    this.ticks = ticks;
    showRecord(paper);
    this.#drawList();
    byId("headings").scrollTo(0, 0);
    this.#chosenId = (this.headings.find((heading) => heading.id === start) ?? this.headings[0])?.id;
    this.#update();
  }

  /** Gives scores and evidence to topics that were added. */
  describe(headings) {
    const hadFocus = byId("headings").contains(document.activeElement);
    this.paper.headings.push(...headings);
    this.#drawList();
    this.#update();
    if (hadFocus) this.focus();
  }

  focus() {
    this.#list.focus(this.#chosenId);
  }

  choose(id) {
    this.#chosenId = id;
    this.#update();
    this.focus();
    revealEvidence();
  }

  /** Ticks any topic, perhaps in place of a heading. */
  add(topic, replacedId) {
    this.ticks.remember([topic]);
    this.#drawList();
    this.#change({ add: [topic.id], remove: replacedId ? [replacedId] : [] }, topic.id);
  }

  /** Both say whether there was a step to take. */
  undo() {
    return this.showStep(this.ticks.undo());
  }

  redo() {
    return this.showStep(this.ticks.redo());
  }

  showStep(step) {
    if (!step) return false;
    this.choose(step.add[0] ?? step.remove[0]);
    this.#onChange();
    return true;
  }

  /** What a key does here, if anything. None of these keys changes a tick. */
  commandFor(event) {
    if (isTextBox(event.target) || event.ctrlKey || event.metaKey || event.altKey) return null;
    if (/^\d$/.test(event.key)) return () => this.#typeDigit(event.key, event.timeStamp);
    if (event.shiftKey) return null;
    const position = this.headings.findIndex((heading) => heading.id === this.#chosenId);
    const pane = byId("paper");
    const commands = {
      ArrowDown: () => this.#chooseAt(position + 1),
      ArrowUp: () => this.#chooseAt(position - 1),
      Home: () => this.#chooseAt(0),
      End: () => this.#chooseAt(this.headings.length - 1),
      ArrowRight: () => this.#card.focus(),
      Escape: () => this.focus(),
      PageDown: () => pane.scrollBy(0, 0.8 * pane.clientHeight),
      PageUp: () => pane.scrollBy(0, -0.8 * pane.clientHeight),
    };
    return commands[event.key];
  }

  #change(step, id) {
    if (this.isLocked) return this.#update();
    this.ticks.remember(this.headings.filter((heading) => heading.id === id));
    this.ticks.change(step);
    this.choose(id);
    this.#onChange();
  }

  #chooseAt(position) {
    if (this.headings[position]) this.choose(this.headings[position].id);
  }

  /** A digit that soon follows another goes on with its number, if the list is so long. */
  #typeDigit(digit, time) {
    const longer = this.#typed.digits + digit;
    const goesOn = time - this.#typed.time < NEXT_DIGIT_MS && Number(longer) <= this.headings.length;
    this.#typed = { digits: goesOn ? longer : digit, time };
    this.#chooseAt(Number(this.#typed.digits) - 1);
  }

  #drawList() {
    const known = new Set(this.paper.headings.map((heading) => heading.id));
    const extra = this.ticks.topics.filter(({ id }) => !known.has(id)).map((topic) => ({ ...UNSCORED, ...topic }));
    const all = [...this.paper.headings, ...extra];
    this.headings = GROUPS.flatMap((group) => all.filter((heading) => heading.group === group));
    this.#list.draw(this.headings);
  }

  #update() {
    const chosen = this.headings.find((heading) => heading.id === this.#chosenId);
    this.#list.update(this.ticks, this.#chosenId);
    this.#card.show(chosen, this.paper.calibrated);
    markEvidence(this.paper, chosen);
  }
}
