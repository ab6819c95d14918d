// The page of review: what the address leads to, moving from paper to paper, and the keys.

import { get } from "../common/api.js";
import { button, byId, counted, isTextBox, onSingleClick, say, warn } from "../common/dom.js";
import * as address from "./address.js";
import { Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { fetchList, isList, moveInList, papersAfter, showList } from "./lists.js";
import { TopicPicker } from "./picker.js";
import { Queues, isQueue } from "./queues.js";
import { Reviewer } from "./reviewer.js";

// Nobody judges a paper in less. A save that comes sooner was meant for what showed before.
const LOOK_MS = 800;
const DOUBLE_PRESS_MS = 400;
const CONTROLS = "a, button:not(#save), input:not([type=checkbox]), select, summary";
const SHORT_TITLE = 50;

const queues = new Queues();
await queues.refresh().catch((error) => {
  warn(`${error.message} Reload the page to try again.`);
  throw error;
});
const drafts = new Drafts(queues.status.key);
const reviewer = new Reviewer(queues.status.reviewer);
const editor = new Editor({ drafts, reviewer, act, onDraft: showQueues, onShow: holdSave });
const { desk } = editor;

let view = null; // "desk", "list" or "empty"
let visits = 0; // counts what was asked for, so that a slow answer cannot replace a later one
let running = 0;
let lookTimer = null;

function showQueues() {
  queues.show(address.here(), drafts.unsaved().length);
}

/** Runs an action, and shows why it failed. */
async function run(action) {
  setRunning(running + 1);
  warn();
  try {
    await action();
  } catch (error) {
    warn(error.message);
  } finally {
    setRunning(running - 1);
  }
  showQueues();
  const { queue, topic } = address.here();
  // The counts are no reason to interrupt: the next action will tell of a server that has gone.
  queues.refresh(queue === "topic" ? topic : null).then(showQueues, () => {});
}

function setRunning(count) {
  running = count;
  desk.isLocked = count > 0;
  document.body.ariaBusy = String(count > 0);
}

/** Acts on the paper that shows. While another action runs, it is not clear which paper is meant. */
function act(action) {
  if (!running && view === "desk") run(action);
}

function go(place, following) {
  say("");
  address.push(place, following);
  return run(() => showPlace());
}

/** Shows what the address names. `leftId` is the paper that a queue is to move on from. */
async function showPlace(leftId) {
  const visit = ++visits;
  const place = address.here();
  if (!place.paper && !isList(place.queue) && !isQueue(place.queue)) place.queue = "uncertain";
  let found;
  try {
    found = await fetchPlace(place, leftId);
  } catch (error) {
    if (visit === visits) setView(null); // Or the last paper would stand under another's address.
    throw error;
  }
  if (visit !== visits) return;
  address.replace({ ...place, paper: found?.id });
  showQueues();
  if (found?.papers) openList(place, found);
  else if (found) openPaper(place, found);
  else showEmpty(place);
}

async function fetchPlace(place, leftId) {
  if (place.paper) return get("api/paper", { id: place.paper, topic: place.topic });
  return isList(place.queue) ? fetchList(place, drafts) : queues.next(place, leftId);
}

function setView(name) {
  view = name;
  document.body.dataset.view = name ?? "";
}

function openPaper(place, paper) {
  setView("desk");
  topicSearch.clear();
  editor.open(paper);
  if (!isList(place.queue)) queues.prefetch(place, paper.id);
}

function openList(place, list) {
  setView("list");
  showList(place, list);
  if (!byId("filters").contains(document.activeElement)) moveInList(1);
}

function showEmpty(place) {
  const needsTopic = place.queue === "topic" && !place.topic;
  const skipped = needsTopic ? 0 : queues.skippedCount;
  let reason = skipped ? `You skipped ${counted(skipped, "paper")}. No other is waiting.` : "No paper is waiting here.";
  if (needsTopic) reason = "Search above for the heading whose papers you want to check.";
  setView("empty");
  document.title = "hmltc review";
  byId("empty-title").textContent = needsTopic ? "Choose a topic" : "This queue is empty";
  byId("empty-reason").textContent = reason;
  byId("again").hidden = !skipped;
  if (needsTopic) byId("queue-topic").focus();
}

/** Holds back Save until the keys have been quiet for a moment. */
function holdSave(milliseconds = LOOK_MS) {
  clearTimeout(lookTimer);
  byId("save").ariaDisabled = "true";
  lookTimer = setTimeout(() => (byId("save").ariaDisabled = "false"), milliseconds);
}

function save() {
  if (byId("save").ariaDisabled === "true") return holdSave();
  act(async () => {
    const visit = visits;
    const { queue } = address.here();
    const { paper } = editor;
    const isSaved = await editor.save(isQueue(queue) ? queue : null);
    if (isSaved && visit === visits) await moveOn(`Saved ${shortTitle(paper)}.`);
  });
}

function skip() {
  act(() => {
    if (!isList(address.here().queue)) queues.skip(editor.paper.id);
    const draft = desk.ticks.isChanged ? " Your ticks are kept, unsaved." : "";
    return moveOn(`Skipped ${shortTitle(editor.paper)}.${draft}`);
  });
}

/** To the queue's next paper, or the list's. After a list's last paper, the list shows again. */
function moveOn(message) {
  const [next, ...later] = address.following();
  address.push({ ...address.here(), paper: next }, later);
  say(message, button("Go back", goBack));
  return showPlace(editor.paper.id);
}

function goBack() {
  if (address.hasEarlier()) history.back();
  else say("There is nothing to go back to.");
}

/** Never writes: with no tick left to undo, it only shows the paper before. */
function undo() {
  if (!running && !(view === "desk" && desk.undo())) goBack();
}

function shortTitle({ title, id }) {
  const characters = Array.from(title || id);
  return `“${characters.slice(0, SHORT_TITLE).join("").trimEnd()}${characters.length > SHORT_TITLE ? "…" : ""}”`;
}

function commandFor(event) {
  const isTyping = isTextBox(event.target);
  if (event.ctrlKey || event.metaKey) {
    const key = event.key.toLowerCase();
    if (event.altKey) return null;
    if (key === "k") return () => byId("find").select();
    if (isTyping) return null;
    if (key === "y" || (key === "z" && event.shiftKey)) return () => view === "desk" && desk.redo();
    return key === "z" ? undo : null;
  }
  if (isTyping || event.altKey) return null;
  if (event.key === "?") return () => byId("help").showModal();
  if (event.shiftKey && event.key === "ArrowLeft") return goBack;
  if (view === "list") return { ArrowDown: () => moveInList(1), ArrowUp: () => moveInList(-1) }[event.key];
  if (view !== "desk") return null;
  if (event.shiftKey && event.key === "ArrowRight") return skip;
  if (event.key === "Enter") return save;
  if (event.key === "/") return () => byId("search").focus();
  if (event.key === "=") return () => editor.toggleMarc();
  return desk.commandFor(event);
}

/** No letter is a command, so a word that is typed anywhere goes into the search for a heading. */
function startsWord(event) {
  const isLetter = /^\p{L}$/u.test(event.key) || event.key === "Dead" || event.key === "Process";
  return isLetter && !isTextBox(event.target) && !event.ctrlKey && !event.metaKey;
}

function onKey(event) {
  // An Enter that adds a heading or presses a button must not save if it comes twice.
  if (event.key === "Enter" && event.target.closest(CONTROLS)) return holdSave(DOUBLE_PRESS_MS);
  if (event.target.closest("dialog")) return;
  if (view === "desk" && startsWord(event)) return byId("search").focus();
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  // A key that is held down must not run through paper after paper.
  const isMove = event.key.startsWith("Arrow") && !event.shiftKey;
  if (!running && (!event.repeat || isMove)) command();
}

function onLinkClick(event) {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.dataset.queue) queues.forgetSkipped();
  go(Object.fromEntries(new URLSearchParams(link.search)), papersAfter(link));
}

function filterList(filter) {
  address.replace({ ...address.here(), ...filter, page: null });
  run(() => showPlace());
}

function openTopicQueue(topic) {
  queues.forgetSkipped();
  go({ queue: "topic", topic: topic.id });
}

const leaveBox = () => (view === "desk" ? desk.focus() : document.activeElement.blur());
const topicSearch = new TopicPicker(byId("search"), { onPick: (topic) => desk.add(topic), onLeave: leaveBox });
new TopicPicker(byId("queue-topic"), { onPick: openTopicQueue, onLeave: leaveBox });
new TopicPicker(byId("filter-topic"), { onPick: (topic) => filterList({ topic: topic.id }), onLeave: leaveBox });

byId("save").onclick = onSingleClick(save);
byId("skip").onclick = onSingleClick(skip);
byId("undo").onclick = undo;
byId("show-help").onclick = () => byId("help").showModal();
byId("again").onclick = () => {
  queues.forgetSkipped();
  go(address.here());
};
byId("filters").onchange = ({ target }) => target.name && filterList({ [target.name]: target.value });
byId("filters").onsubmit = (event) => event.preventDefault();
byId("find").addEventListener("keydown", (event) => event.key === "Escape" && leaveBox());
byId("find").form.onsubmit = (event) => {
  event.preventDefault();
  go({ queue: "search", q: byId("find").value.trim() });
};
document.addEventListener("keydown", onKey);
document.addEventListener("click", onLinkClick);
window.addEventListener("beforeunload", (event) => drafts.areAtRisk && event.preventDefault());
window.addEventListener("popstate", () => {
  say("");
  run(() => showPlace());
});

run(() => showPlace());
