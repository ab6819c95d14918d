// The name that is kept with each decision. It is asked for before the first one.

import { byId } from "../common/dom.js";
import { browserStore } from "./storage.js";

export class Reviewer {
  #name;

  /** `offered` is the name that the server was started with, if any. */
  constructor(offered) {
    this.#setName(browserStore.get("reviewer") ?? offered);
    byId("reviewer").onclick = () => this.#ask();
    byId("name-cancel").onclick = () => byId("name-dialog").close();
  }

  /** Empty if the person was asked, and gave none. */
  async name() {
    if (!this.#name) await this.#ask();
    return this.#name;
  }

  async #ask() {
    const dialog = byId("name-dialog");
    byId("name").value = this.#name;
    dialog.returnValue = "";
    dialog.showModal();
    await new Promise((resolve) => (dialog.onclose = resolve));
    if (dialog.returnValue !== "ok") return;
    this.#setName(byId("name").value.trim());
    browserStore.set("reviewer", this.#name);
  }

  #setName(name) {
    this.#name = name;
    byId("reviewer").textContent = name || "Your name";
  }
}
