// What the scripts of both reports share. They are joined into one, since a report is a single file.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share, digits = 1) => `${(share * 100).toFixed(digits)}%`;

/** Children that are false, null or empty are left out. Text only ever becomes text nodes. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const linkButton = (text, onclick) => element("button", { type: "button", className: "link", onclick }, text);

function meter(share, className = "") {
  const bar = element("i", { className });
  bar.style.width = percent(share);
  return element("span", { className: "meter" }, bar);
}

/** The data has a list for each field, which is smaller than an object for each row. */
function rowsOf(lists) {
  const fields = Object.keys(lists);
  return lists.id.map((_, row) => Object.fromEntries(fields.map((field) => [field, lists[field][row]])));
}

const TOPICS = rowsOf(DATA.topics);
const ROOT = { name: "All topics", children: [] };
for (const topic of TOPICS) {
  // Parents come first. A topic stands under each of them.
  Object.assign(topic, { parents: topic.parents.map((row) => TOPICS[row]), children: [] });
  for (const parent of topic.parents.length ? topic.parents : [ROOT]) parent.children.push(topic);
}

for (const heading of document.querySelectorAll("section[id] h2")) {
  const link = element("a", { href: `#${heading.closest("section").id}` }, heading.textContent);
  byId("contents").firstElementChild.append(element("li", {}, link));
}

/** Draws now, and again when the container's width changes. */
function drawAtWidth(container, draw) {
  let width = container.clientWidth;
  draw();
  new ResizeObserver(() => {
    if (container.clientWidth === width) return;
    width = container.clientWidth;
    draw();
  }).observe(container);
}
