// Lists of papers: those with a decision, those that a search found, and those with unsaved changes.

import { get, queryString } from "../common/api.js";
import { byId, counted, dateAndTime, element, fill, number } from "../common/dom.js";
import { changes, reviewerOf } from "./history.js";

const PAGE_LENGTH = 100;
const LISTS = ["reviewed", "search", "unsaved"];

export const isList = (name) => LISTS.includes(name);

/** The start of a day in the reader's time zone, or of one after it. */
function dayStart(day, daysLater = 0) {
  const start = new Date(`${day}T00:00`);
  start.setDate(start.getDate() + daysLater);
  return start.toJSON(); // It is null for what is no date.
}

export async function fetchList(place, drafts) {
  const offset = PAGE_LENGTH * (pageOf(place) - 1);
  if (place.queue === "unsaved") {
    const unsaved = drafts.unsaved();
    return { total: unsaved.length, papers: unsaved.slice(offset, offset + PAGE_LENGTH) };
  }
  const page = { offset, limit: PAGE_LENGTH };
  if (place.queue === "search") return get("api/papers", { q: place.q, ...page });
  const period = { since: dayStart(place.from), before: dayStart(place.to, 1) };
  return get("api/decisions", { reviewer: place.reviewer, topic: place.topic, ...period, ...page });
}

export function showList(place, list) {
  const papers = counted(list.total, "paper");
  const titles = {
    reviewed: `${papers} with a decision`,
    search: `${papers} found for “${place.q ?? ""}”`,
    unsaved: `${papers} with unsaved changes`,
  };
  byId("list-title").textContent = titles[place.queue];
  document.title = `${titles[place.queue]} · hmltc review`;
  byId("filters").hidden = place.queue !== "reviewed";
  if (place.queue === "reviewed") showFilters(place, list);
  fill(byId("papers"), ...list.papers.map((paper) => row(paper, place)));
  showPages(place, list.total);
}

/** The ids of the papers below this link, if it is one of the list's. */
export function papersAfter(link) {
  const links = paperLinks();
  return links.includes(link) ? links.slice(links.indexOf(link) + 1).map((later) => later.dataset.paper) : [];
}

export function moveInList(step) {
  const links = paperLinks();
  links[links.indexOf(document.activeElement) + step]?.focus();
}

const paperLinks = () => [...byId("papers").querySelectorAll("a")];
const pageOf = (place) => Math.max(1, Number.parseInt(place.page, 10) || 1);

const who = (decision) => [element("bdi", {}, reviewerOf(decision)), `, ${dateAndTime(decision.time)}`];

function row({ id, title, decision }, place) {
  const link = element("a", { href: queryString({ ...place, paper: id }), dir: "auto" }, title || id);
  link.dataset.paper = id;
  return element(
    "li",
    {},
    element("span", { className: "title" }, link, element("small", {}, id)),
    decision && changes(decision, "Kept every heading."),
    decision && element("span", { className: "who" }, ...who(decision)),
  );
}

function showFilters(place, list) {
  const names = [...new Set([...list.reviewers, place.reviewer])].filter(Boolean);
  const fields = byId("filters").elements;
  fill(fields.reviewer, new Option("Anyone", ""), ...names.map((name) => new Option(name)));
  for (const field of [fields.reviewer, fields.from, fields.to]) {
    // Setting a date that is being typed would put its cursor back.
    if (field.type !== "date" || field !== document.activeElement) field.value = place[field.name] ?? "";
  }
  const clear = byId("clear-topic");
  clear.hidden = !list.topic;
  clear.textContent = `${list.topic?.name} ×`;
  clear.ariaLabel = `Show all topics, and not only ${list.topic?.name}`;
  clear.href = queryString({ ...place, topic: null, page: null });
}

function showPages(place, total) {
  const page = pageOf(place);
  const pages = Math.ceil(total / PAGE_LENGTH);
  const link = (text, to) => element("a", { href: queryString({ ...place, page: to }) }, text);
  fill(
    byId("pages"),
    page > 1 && link("Previous", page - 1),
    pages > 1 && element("span", {}, `Page ${number(page)} of ${number(pages)}`),
    page < pages && link("Next", page + 1),
  );
}
