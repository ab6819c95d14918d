// One paper under review: its draft, saving and withdrawing, and its MARC record.

import { get, post } from "../common/api.js";
import { Desk } from "../common/desk.js";
import { button, byId, counted, element, fill, say, warn } from "../common/dom.js";
import { revealEvidence } from "../common/paper.js";
import { Ticks, difference, isEmpty } from "../common/ticks.js";
import { changes, reviewerOf, showHistory } from "./history.js";
import { randomId } from "./storage.js";

const CONFLICT = 409;

export class Editor {
  desk;
  #drafts;
  #reviewer;
  #act;
  #onDraft;
  #onShow;
  #decisionId; // It stays while the ticks do, so that the server takes a repeated save only once.
  #marcRequests = 0;

  /** `act` runs an action that writes. `onDraft` is called when a draft changes, and `onShow` when the paper does. */
  constructor({ drafts, reviewer, act, onDraft, onShow }) {
    this.#drafts = drafts;
    this.#reviewer = reviewer;
    this.#act = act;
    this.#onDraft = onDraft;
    this.#onShow = onShow;
    this.desk = new Desk({ fetchCard: (id) => get("api/topic", { id }), onChange: () => this.#changed() });
    byId("show-marc").onclick = () => this.toggleMarc();
    byId("discard").onclick = () => this.#discard();
  }

  get paper() {
    return this.desk.paper;
  }

  /** Takes up the paper's draft, if it has one. */
  open(paper) {
    const ticks = this.#drafts.find(paper.id) ?? new Ticks({ base: paper.ticks });
    const wasChanged = ticks.isChanged;
    const meanwhile = this.#show(paper, ticks);
    if (!wasChanged || !ticks.isChanged) return;
    if (isEmpty(meanwhile)) say("Your unsaved changes to this paper are back.");
    else this.#tellOfConflict("This paper has changed since you left your draft.", meanwhile);
  }

  /** Says whether it saved. If someone else has decided meanwhile, it shows the difference instead. */
  async save(queue) {
    const { paper, ticks } = this.desk;
    const topics = this.desk.ticked.map((heading) => heading.id);
    if (!(await this.#decide({ id: this.#decisionId, topics, queue }))) return false;
    ticks.base = ticks.ids;
    this.#drafts.keep(paper, ticks);
    return true;
  }

  async withdraw(decision) {
    const { paper } = this;
    const reviewer = await this.#reviewer.name();
    if (!reviewer) return;
    await post("api/withdraw", { paper: paper.id, decision: decision.id, reviewer }).catch(failed("Not withdrawn."));
    await this.#reload(paper);
    say("The decision is withdrawn.", button("Restore it", () => this.#act(() => this.restore(decision))));
  }

  async restore({ topics, queue }) {
    const { paper } = this;
    if (!(await this.#decide({ id: randomId(), topics, queue }))) return;
    await this.#reload(paper);
    say("The decision counts again.");
  }

  toggleMarc() {
    const isShown = byId("marc").hidden;
    byId("marc").hidden = !isShown;
    byId("paper").scrollTo(0, 0);
    byId("show-marc").ariaPressed = String(isShown);
    this.#showMarc();
  }

  async #decide({ id, topics, queue }) {
    const { paper } = this;
    const reviewer = await this.#reviewer.name();
    if (!reviewer) return false;
    try {
      await post("api/decide", { id, paper: paper.id, topics, reviewer, queue: queue || null, seen: paper.decision });
      return true;
    } catch (error) {
      if (error.status !== CONFLICT) failed("Not saved. Your ticks are still here, so you can try again.")(error);
    }
    const meanwhile = await this.#reload(paper);
    if (!meanwhile) return false;
    const latest = this.paper.history.at(-1);
    const what = latest.state === "withdrawal" ? "withdrawn a decision" : "decided";
    this.#tellOfConflict(`Not saved yet. ${reviewerOf(latest)} has ${what} on this paper meanwhile.`, meanwhile);
    return false;
  }

  /** Gives what `#show` gives, or null if the page has moved on from the paper. */
  async #reload(paper) {
    const fresh = await get("api/paper", { id: paper.id });
    return this.paper === paper ? this.#show({ ...fresh, start: paper.start }, this.desk.ticks) : null;
  }

  /** Gives the step by which the paper's saved headings differ from those on which the ticks began. */
  #show(paper, ticks) {
    const meanwhile = difference(ticks.base, paper.ticks);
    if (this.paper?.id === paper.id) ticks.remember(this.desk.ticked); // An undo may bring them back.
    ticks.rebase(paper.ticks);
    showFacts(paper);
    showHistory(paper.history, {
      onWithdraw: (decision) => this.#act(() => this.withdraw(decision)),
      onRestore: (decision) => this.#act(() => this.restore(decision)),
    });
    this.desk.show(paper, ticks, paper.start);
    this.desk.focus();
    if (paper.start) revealEvidence();
    this.#onShow();
    if (isEmpty(meanwhile)) this.#update();
    else this.#changed();
    return meanwhile;
  }

  #tellOfConflict(opening, meanwhile) {
    const nameOf = (id) => this.desk.headings.find((heading) => heading.id === id)?.name ?? id;
    const named = (step) => ({ added: step.add.map(nameOf), removed: step.remove.map(nameOf) });
    warn(
      element("b", {}, opening),
      element("p", {}, "Theirs: ", changes(named(meanwhile), "the same headings as before.")),
      element("p", {}, "Yours, on top: ", changes(named(this.desk.ticks.changes), "no change.")),
      element("p", {}, "The ticks now hold both. Check them and save, or undo to get back to your own."),
    );
  }

  #discard() {
    const { ticks } = this.desk;
    const step = difference(ticks.ids, ticks.base);
    ticks.change(step);
    this.desk.showStep(step);
  }

  #changed() {
    this.#drafts.keep(this.paper, this.desk.ticks);
    this.#update();
    this.#onDraft();
  }

  #update() {
    const { ticks, ticked } = this.desk;
    this.#decisionId = randomId();
    byId("save-label").textContent = ticked.length ? `Save ${counted(ticked.length, "heading")}` : "Save with none";
    byId("unsaved").hidden = !ticks.isChanged;
    this.#describeAdded();
    this.#showMarc();
  }

  /** Without an answer, an added heading only lacks its evidence. */
  async #describeAdded() {
    const { paper, ticks } = this.desk;
    const isDescribed = ({ id }) => paper.headings.some((heading) => heading.id === id);
    const topics = ticks.topics.filter((added) => !isDescribed(added)).map(({ id }) => id);
    if (!topics.length) return;
    const headings = await post("api/headings", { paper: paper.id, topics }).catch(() => []);
    if (this.paper === paper) this.desk.describe(headings.filter((heading) => !isDescribed(heading)));
  }

  async #showMarc() {
    if (byId("marc").hidden) return;
    const request = ++this.#marcRequests;
    const topics = this.desk.ticked.map((heading) => heading.id);
    const answer = post("api/marc", { paper: this.paper.id, topics });
    const record = await answer.catch((error) => ({ lines: [], note: error.message }));
    if (request === this.#marcRequests) showMarc(record);
  }
}

function showMarc({ lines, note }) {
  // Every other part is a subfield's code.
  const parts = (line) => line.split(/(\$\w)/).map((part, n) => (n % 2 ? element("b", {}, part) : part));
  fill(byId("marc").querySelector("pre"), ...lines.map((line) => element("span", {}, ...parts(line), "\n")));
  byId("marc").querySelector("p").textContent = note;
}

function showFacts(paper) {
  document.title = `${paper.title || paper.id} · hmltc review`;
  byId("paper-id").textContent = paper.id;
  byId("doi").textContent = paper.doi && !paper.id.toLowerCase().endsWith(paper.doi) ? paper.doi : "";
  byId("score-legend").hidden = !paper.calibrated;
  showMarc({ lines: [], note: "Loading…" });
  byId("subjects").textContent = paper.subjects.join("; ");
  fill(byId("remarks"), ...paper.remarks.map((remark) => element("li", {}, remark)));
}

const failed = (context) => (error) => {
  throw new Error(`${context} ${error.message}`);
};
