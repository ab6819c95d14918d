// The table of topics. It searches and sorts them all, but puts only the first rows on the page.

const FIRST_ROWS = 15;

const folded = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[^\p{L}\p{N}+#]+/gu, " ").trim();

/** How well a topic fits a folded query, as {rank, synonym}. The lowest rank is the best, and null is no fit. */
function fit(topic, query) {
  // Folded at the first search, so that a page of many topics opens sooner.
  topic.texts ??= [topic.name, topic.id, ...topic.synonyms].map(folded);
  const words = query.split(" ");
  const tests = [
    (text) => text === query,
    (text) => text.startsWith(query),
    (text) => words.every((word) => ` ${text}`.includes(` ${word}`)),
    (text) => words.every((word) => text.includes(word)),
  ];
  for (const [rank, test] of tests.entries()) {
    const position = topic.texts.findIndex(test);
    const synonym = topic.synonyms[position - 2];
    if (position >= 0) return { rank: 2 * rank + (synonym ? 1 : 0), synonym };
  }
  return null;
}

/** Topics with no value stand last in either direction. */
function comparison({ key, isText }, isRising) {
  const compare = isText ? new Intl.Collator(undefined, { numeric: true }).compare : (a, b) => a - b;
  return (a, b) => (a[key] === null) - (b[key] === null) || (isRising ? 1 : -1) * compare(a[key], b[key]);
}

// A column has a `label`, the `key` of its value and a `format`. It may have a `meter` from 0 to 1, and be
// `optional` on a narrow screen.
class TopicTable {
  #columns;
  #details;
  #sorted;
  #order = {};
  #limit = FIRST_ROWS;
  #opened = new Set();
  #first = null; // the topic that was asked for from elsewhere on the page

  /** `details` gives the elements that a topic's row opens. */
  constructor(figures, { sortKey, details }) {
    this.#columns = [{ label: "Topic", key: "name", isText: true }, ...figures];
    this.#details = details;
    for (const column of this.#columns) {
      const sort = element("button", { type: "button", onclick: () => this.#sortBy(column) }, column.label);
      column.heading = element("th", { className: column.optional ? "optional" : "" }, sort);
      byId("topics").tHead.rows[0].append(column.heading);
    }
    byId("search").oninput = () => {
      this.#limit = FIRST_ROWS;
      this.#first = null;
      this.#refresh();
    };
    byId("more").onclick = () => {
      const shown = this.#limit;
      this.#limit *= 4;
      this.#refresh();
      byId("topics").querySelectorAll("[aria-expanded]")[shown].focus();
    };
    this.#sortBy(this.#columns.find((column) => column.key === sortKey));
  }

  /** Brings a topic's row into view, open. */
  open(topic) {
    byId("search").value = topic.name;
    this.#first = topic;
    this.#opened = new Set([topic]);
    this.#refresh();
    byId("every-topic").scrollIntoView();
    byId("topics").querySelector("[aria-expanded]").focus({ preventScroll: true });
  }

  link(topic) {
    return linkButton(topic.name, () => this.open(topic));
  }

  #sortBy(column) {
    const isRising = this.#order.column === column ? !this.#order.isRising : Boolean(column.isText);
    this.#order = { column, isRising };
    this.#sorted = TOPICS.toSorted(comparison(column, isRising));
    for (const { heading } of this.#columns) heading.ariaSort = null;
    column.heading.ariaSort = isRising ? "ascending" : "descending";
    this.#refresh();
  }

  #refresh() {
    const query = folded(byId("search").value);
    const fitOf = (topic) => (topic === this.#first ? { rank: -1 } : query ? fit(topic, query) : { rank: 0 });
    const found = this.#sorted
      .map((topic) => ({ topic, match: fitOf(topic) }))
      .filter(({ match }) => match)
      .sort((a, b) => a.match.rank - b.match.rank);
    const shown = found.slice(0, this.#limit);
    byId("topics").tBodies[0].replaceChildren(...shown.flatMap(({ topic, match }) => this.#rows(topic, match.synonym)));
    byId("shown").textContent = `Showing ${number(shown.length)} of ${number(found.length)}`;
    byId("more").hidden = shown.length === found.length;
  }

  #rows(topic, synonym) {
    const cell = element("td", { colSpan: this.#columns.length });
    const detailsRow = element("tr", { className: "details" }, cell);
    const name = element("button", { type: "button", className: "link", dir: "auto" }, topic.name);
    const setOpen = (isOpen) => {
      this.#opened[isOpen ? "add" : "delete"](topic);
      name.ariaExpanded = String(isOpen);
      detailsRow.hidden = !isOpen;
      cell.replaceChildren(...(isOpen ? [...this.#relatives(topic), ...this.#details(topic)] : []).filter(Boolean));
    };
    name.onclick = () => setOpen(detailsRow.hidden);
    setOpen(this.#opened.has(topic));
    const id = topic.id !== topic.name && element("small", {}, topic.id);
    const first = element("td", {}, name, id, synonym && element("em", {}, synonym));
    const figures = this.#columns.slice(1).map((column) => figureCell(topic, column));
    return [element("tr", {}, first, ...figures), detailsRow];
  }

  #relatives(topic) {
    const line = (label, items) =>
      items.length && element("p", {}, element("span", {}, `${label}: `), ...items.flatMap((item, n) => [n && "; ", item]));
    return [line("Broader", topic.parents.map((parent) => this.link(parent))), line("Also called", topic.synonyms)];
  }
}

function figureCell(topic, { key, format, meter: share, optional }) {
  const text = topic[key] === null ? "–" : format(topic[key]);
  return element("td", { className: optional ? "optional" : "" }, text, share && meter(share(topic)));
}
