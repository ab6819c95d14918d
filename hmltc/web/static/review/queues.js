// The queues: their counts in the header, what each is for, and which paper comes next.

import { get, post } from "../common/api.js";
import { byId, counted, element, fill, number, percent } from "../common/dom.js";
import { randomId, tabStore } from "./storage.js";

const PREFETCH_LIFETIME_MS = 120_000; // After that, someone else may well have decided on the paper.
const ABOUT = {
  uncertain: "Papers that the model is unsure of, and that are unlike each other.",
  unaccepted: "Papers that may not go into the catalogue unseen.",
  topic: "The lowest scores come first.",
  unfamiliar: "Papers that the model cannot judge, since it learned from none like them.",
  random: "Decide on these without skipping, to measure the index's precision.",
};

export const isQueue = (name) => Object.hasOwn(ABOUT, name);

export class Queues {
  status = null;
  #tab = tabStore.get("tab") ?? randomId();
  #skipped = new Set(tabStore.get("skipped"));
  #prefetched = null;
  #statusRequests = 0;

  constructor() {
    tabStore.set("tab", this.#tab);
  }

  get skippedCount() {
    return this.#skipped.size;
  }

  skip(id) {
    this.#skipped.add(id);
    tabStore.set("skipped", [...this.#skipped]);
  }

  forgetSkipped() {
    this.#skipped.clear();
    tabStore.set("skipped", null);
  }

  /** The paper that comes after the one with this id, or null. */
  async next(place, leftId) {
    const ahead = this.#prefetched;
    this.#prefetched = null;
    const fits = ahead?.request === JSON.stringify(this.#request(place, leftId));
    const paper = fits && Date.now() - ahead.time < PREFETCH_LIFETIME_MS ? await ahead.paper : null;
    return paper ?? this.#fetch(this.#request(place, leftId));
  }

  /** Fetches the next paper while this one is read. */
  prefetch(place, shownId) {
    const request = this.#request(place, shownId);
    const paper = this.#fetch(request).catch(() => null);
    this.#prefetched = { request: JSON.stringify(request), time: Date.now(), paper };
  }

  /** An answer that a later request has overtaken is dropped. */
  async refresh(topic) {
    const request = ++this.#statusRequests;
    const status = await get("api/status", { topic });
    if (request === this.#statusRequests) this.status = status;
  }

  show(place, unsaved) {
    const { status } = this;
    const counts = { ...status.waiting, unsaved: unsaved || undefined };
    for (const link of document.querySelectorAll("[data-queue]")) {
      const { queue } = link.dataset;
      link.ariaCurrent = queue === place.queue ? "page" : null;
      link.hidden = counts[queue] === undefined && queue !== "topic" && queue !== place.queue;
      link.querySelector("span").textContent = counts[queue] === undefined ? "" : number(counts[queue]);
    }
    byId("index").textContent = `${status.index}, version ${status.version}`;
    byId("queue-picker").hidden = place.queue !== "topic";
    fill(byId("about-queue"), ...about(place, status));
    fill(byId("notes"), ...status.notes.map((note) => element("li", {}, note)));
  }

  #request({ queue, topic }, leftId) {
    const passed = [...new Set([...this.#skipped, leftId])].filter(Boolean).sort();
    return { queue: isQueue(queue) ? queue : "uncertain", topic, tab: this.#tab, passed };
  }

  async #fetch(request) {
    return request.queue === "topic" && !request.topic ? null : post("api/next", request);
  }
}

function about({ queue, topic }, status) {
  if (queue === "random" && status.precision) return estimate(status.precision, status.promised);
  if (queue !== "topic") return [isQueue(queue) && ABOUT[queue]];
  return topic && status.topic?.id === topic ? [element("b", {}, status.topic.name), `. ${ABOUT.topic}`] : [];
}

function estimate({ precision, low, high, topics, papers }, promised) {
  const sample = `${counted(topics, "heading")} of ${counted(papers, promised ? "accepted paper" : "paper")}`;
  const isBroken = promised && high < promised;
  return [
    element("b", {}, `${percent(precision)} were kept`),
    ` (95% interval ${percent(low)} to ${percent(high)}), of ${sample}.`,
    isBroken && element("b", { className: "bad" }, ` That is under the promised ${percent(promised)}.`),
  ];
}
