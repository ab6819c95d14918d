// A search box for topics, after the WAI-ARIA pattern for a combobox.

import { get } from "../common/api.js";
import { element } from "../common/dom.js";

export class TopicPicker {
  #input;
  #list;
  #onPick;
  #topics = [];
  #active = 0;
  #searching = null; // the loop of requests, while there is one

  constructor(input, { onPick, onLeave }) {
    this.#input = input;
    this.#onPick = onPick;
    this.#list = element("ul", { id: `${input.id}-options`, role: "listbox", ariaLabel: "Matching topics", tabIndex: -1 });
    Object.assign(input, { role: "combobox", ariaAutoComplete: "list", autocomplete: "off", spellcheck: false });
    input.setAttribute("aria-controls", this.#list.id);
    input.after(this.#list);
    this.#setOpen(false);
    input.addEventListener("input", () => this.#search());
    input.addEventListener("focus", () => input.value && this.#search());
    input.addEventListener("blur", () => this.#setOpen(false));
    input.addEventListener("keydown", (event) => this.#onKey(event, onLeave));
    this.#list.addEventListener("mousedown", (event) => event.preventDefault()); // Keep the focus in the box.
  }

  clear() {
    this.#input.value = "";
    this.#topics = [];
    this.#setOpen(false);
  }

  async #onKey(event, onLeave) {
    if (event.isComposing) return;
    if (event.key === "Escape") {
      this.clear();
      onLeave();
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      this.#activate(this.#active + (event.key === "ArrowDown" ? 1 : -1));
    } else if (event.key === "Enter") {
      event.preventDefault();
      await this.#searching; // A quick typist's Enter is for the whole text, not for the list that shows.
      this.#pick(this.#topics[this.#active]);
    }
  }

  #search() {
    this.#searching ??= this.#catchUp().finally(() => (this.#searching = null));
  }

  /** One request at a time, so that answers cannot overtake each other or pile up. */
  async #catchUp() {
    let query;
    while (query !== this.#input.value) {
      query = this.#input.value;
      try {
        const topics = query.trim() ? await get("api/topics", { q: query }) : [];
        this.#show(topics, "No topic matches.");
      } catch (error) {
        this.#show([], error.message);
      }
    }
  }

  #show(topics, whyNone) {
    this.#topics = topics;
    const options = topics.map((topic, position) => this.#option(topic, position));
    const none = element("li", { role: "option", ariaDisabled: "true", className: "none" }, whyNone);
    this.#list.replaceChildren(...(topics.length ? options : [none]));
    this.#setOpen(this.#input.value.trim() !== "" && document.activeElement === this.#input);
    this.#activate(0);
  }

  #option(topic, position) {
    const isOtherText = topic.matched !== topic.name && topic.matched !== topic.id;
    return element(
      "li",
      { id: `${this.#list.id}-${position}`, role: "option", onclick: () => this.#pick(topic) },
      element("bdi", { className: "name" }, topic.name),
      isOtherText && element("em", {}, topic.matched),
      element("small", {}, [topic.context, topic.id !== topic.name && topic.id].filter(Boolean).join(" · ")),
    );
  }

  #activate(position) {
    if (!this.#topics.length || this.#list.hidden) return;
    this.#active = (position + this.#topics.length) % this.#topics.length;
    [...this.#list.children].forEach((option, n) => (option.ariaSelected = String(n === this.#active)));
    const option = this.#list.children[this.#active];
    this.#input.setAttribute("aria-activedescendant", option.id);
    option.scrollIntoView({ block: "nearest" });
  }

  #setOpen(isOpen) {
    this.#list.hidden = !isOpen;
    this.#input.ariaExpanded = String(isOpen);
    this.#input.removeAttribute("aria-activedescendant");
  }

  #pick(topic) {
    if (!topic) return;
    this.clear();
    this.#onPick(topic);
  }
}
