// Ticks that are not saved yet, and their undo history. They outlast a reload, Back, Skip and a closed tab.
//
// A tab keeps its own copy, so that two tabs on one paper do not overwrite each other. The browser keeps another
// for as long as there are unsaved changes, which a new tab takes up.

import { Ticks } from "../common/ticks.js";
import { browserStore, tabStore } from "./storage.js";

export class Drafts {
  #prefix;
  #refused = new Map(); // those that the browser would not keep

  /** `index` tells this index from others that are served at the same address. */
  constructor(index) {
    this.#prefix = `draft ${index} `;
  }

  /** Whether leaving the page would lose a change. */
  get areAtRisk() {
    return [...this.#refused.values()].some((draft) => draft.ticks.isChanged);
  }

  /** The ticks as they were left, or null. */
  find(paperId) {
    const key = this.#prefix + paperId;
    const draft = this.#refused.get(key) ?? tabStore.get(key) ?? browserStore.get(key);
    return draft && new Ticks(draft.ticks);
  }

  keep({ id, title }, ticks) {
    const key = this.#prefix + id;
    const draft = { id, title, ticks };
    const hasHistory = ticks.isChanged || ticks.done.length || ticks.undone.length;
    const results = [tabStore.set(key, hasHistory ? draft : null), browserStore.set(key, ticks.isChanged ? draft : null)];
    if (results.every(Boolean)) this.#refused.delete(key);
    else this.#refused.set(key, draft);
  }

  /** The `id` and `title` of each paper with unsaved changes. */
  unsaved() {
    const keys = browserStore.keys().filter((key) => key.startsWith(this.#prefix));
    return keys.map((key) => browserStore.get(key));
  }
}
