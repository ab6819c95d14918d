// A paper's decisions, each as what it changed.

import { button, byId, dateAndTime, element, fill } from "../common/dom.js";

/** `added` and `removed` are names of headings. */
export function changes({ added, removed }, ifNone) {
  if (!added.length && !removed.length) return element("span", { className: "changes hint" }, ifNone);
  return element(
    "span",
    { className: "changes" },
    ...added.map((name) => element("ins", {}, "+ ", element("bdi", {}, name))),
    ...removed.map((name) => element("del", {}, "− ", element("bdi", {}, name))),
  );
}

export const reviewerOf = (entry) => entry.reviewer || "Someone";

/** Both callbacks get a decision. */
export function showHistory(entries, { onWithdraw, onRestore }) {
  function row(entry) {
    const isWithdrawal = entry.state === "withdrawal";
    return element(
      "li",
      { className: entry.state },
      element(
        "span",
        { className: "who" },
        element("b", {}, element("bdi", {}, reviewerOf(entry))),
        `${isWithdrawal ? " withdrew a decision" : ""}, ${dateAndTime(entry.time)}`,
        ["withdrawn", "overruled"].includes(entry.state) && ` (${entry.state})`,
      ),
      entry.state === "counts" && button("Withdraw", () => onWithdraw(entry)),
      entry.state === "withdrawn" && button("Restore", () => onRestore(entry)),
      changes(entry, isWithdrawal ? "The headings stayed the same." : "Kept every heading."),
    );
  }
  byId("history").hidden = !entries.length;
  fill(byId("history").querySelector("ol"), ...entries.map(row).reverse());
}
