// The page of serve, for trying a text or a PDF.

import { get, post, send } from "../common/api.js";
import { Desk } from "../common/desk.js";
import { button, byId, counted, element, fill, say, warn } from "../common/dom.js";
import { Ticks } from "../common/ticks.js";

const METADATA = ["title", "authors", "keywords", "classes", "venue", "publisher", "year", "body"];
const SETTINGS = ["project", "language", "limit", "threshold"];

const form = byId("form");
const fields = form.elements;
const values = (names) => Object.fromEntries(names.map((name) => [name, fields[name].value]));

let projects = [];
let requests = 0;
let shown = null; // the request whose result shows

const desk = new Desk({
  fetchCard: (id) => get("api/topic", { id, project: shown.project, language: shown.language }),
  onChange: showCopyButtons,
});

/** Only the latest request may show its result or its error. */
async function latest(working, request, show) {
  const own = ++requests;
  warn();
  say(working);
  byId("result").hidden = true;
  document.body.ariaBusy = "true";
  try {
    const answer = await request();
    if (own === requests) await show(answer);
  } catch (error) {
    if (own !== requests) return;
    say("");
    warn(error.message);
  }
  if (own === requests) document.body.ariaBusy = "false";
}

function suggest() {
  const asked = { ...values(["text", ...SETTINGS]), metadata: values(METADATA) };
  async function request() {
    const { title, keywords, body } = asked.metadata;
    if (!(asked.text + title + keywords + body).trim()) throw new Error("Type or paste a text first, or open a PDF.");
    return post("api/try", asked);
  }
  return latest("Working…", request, (trial) => showTrial(asked, trial));
}

function openPdf(file) {
  const request = () => send("api/pdf", file, "application/pdf");
  return latest(`Reading ${file.name}…`, request, ({ text, metadata }) => {
    fields.text.value = text;
    for (const name of METADATA) fields[name].value = metadata[name] ?? "";
    showMore();
    return suggest();
  });
}

/** A folded field still counts, so the summary says which are filled. */
function showMore() {
  const filled = [...byId("more").querySelectorAll("label")].filter((label) => label.control.value);
  const names = filled.map((label) => label.firstChild.textContent.trim().toLowerCase());
  byId("more").firstElementChild.textContent = names.length
    ? `Also filled in: ${names.join(", ")}`
    : "Authors, venue, full text and more";
}

function showTrial(asked, trial) {
  const subject = ({ project, text, metadata }) => JSON.stringify([project, text, metadata]);
  // A new limit, threshold or language keeps the ticks.
  const ticks = shown && subject(shown) === subject(asked) ? desk.ticks : new Ticks({ base: trial.ticks });
  ticks.rebase(trial.ticks);
  shown = asked;
  desk.show(trial, ticks);
  showCopyButtons();
  const remarks = trial.remarks.map((remark) => element("p", {}, remark));
  if (trial.unfamiliar) return showUnfamiliar(trial, remarks);
  warn(...remarks);
  say(summary(trial));
  if (trial.headings.length) revealResult();
}

function showUnfamiliar(trial, remarks) {
  const reveal = button("Show its guesses anyway", () => {
    reveal.remove();
    revealResult();
  });
  say("");
  warn(
    element("b", {}, "The model cannot judge this text."),
    element("p", {}, "It is unlike those that the model learned from: of another language or field, or too short."),
    ...remarks,
    trial.headings.length && reveal,
  );
}

function summary({ given, ticks, headings }) {
  if (!headings.length && !given) return "The model finds no heading for this text at this threshold.";
  if (!given) return "The model gives no heading by itself. These come nearest.";
  const hidden = given - ticks.length;
  const gives = `The model gives ${counted(given, "heading")}`;
  return hidden ? `${gives}. The limit or the threshold hides ${hidden}.` : `${gives}, ticked here.`;
}

function revealResult() {
  byId("result").hidden = false;
  // Someone who is stepping through limits keeps the focus there.
  if (!SETTINGS.includes(document.activeElement.name)) desk.focus();
  byId("result").scrollIntoView({ block: "nearest" });
}

function showCopyButtons() {
  byId("copy-names").disabled = byId("copy-marc").disabled = !desk.ticked.length;
  byId("copied").hidden = true;
}

async function copy(format) {
  const topics = desk.ticked.map((heading) => heading.id);
  try {
    const { lines } = await post("api/lines", { project: shown.project, language: shown.language, topics, format });
    Object.assign(byId("copied"), { value: lines.join("\n"), hidden: false });
  } catch (error) {
    return warn(error.message);
  }
  try {
    await navigator.clipboard.writeText(byId("copied").value);
    say(`Copied ${counted(topics.length, "heading")}.`);
  } catch {
    // Browsers offer the clipboard only to pages on this machine or under https.
    byId("copied").select();
    say("The lines are selected. Press Ctrl+C to copy them.");
  }
}

function showLanguages() {
  const project = projects.find(({ project_id: id }) => id === fields.project.value);
  const option = (code) => new Option(code, code, false, code === project.language);
  fill(fields.language, ...project.vocab.languages.map(option));
}

form.onsubmit = (event) => {
  event.preventDefault();
  suggest();
};
form.onkeydown = (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit();
};
form.onchange = ({ target }) => {
  if (target === fields.project) showLanguages();
  if (shown && SETTINGS.includes(target.name)) form.requestSubmit();
  showMore();
};
byId("open-pdf").onclick = () => byId("pdf").click();
byId("pdf").onchange = ({ target }) => {
  if (target.files.length) openPdf(target.files[0]);
  target.value = ""; // So that the same file can be opened again.
};
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  openPdf(event.dataTransfer.files[0]);
};
byId("copy-names").onclick = () => copy("names");
byId("copy-marc").onclick = () => copy("marc");
byId("result").onkeydown = (event) => {
  const command = desk.commandFor(event);
  if (!command) return;
  event.preventDefault();
  command();
};

await latest("", () => get("v1/projects"), (answer) => {
  projects = answer.projects;
  fill(fields.project, ...projects.map((project) => new Option(project.name, project.project_id)));
  showLanguages();
});
