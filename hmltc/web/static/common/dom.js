// Making elements and wording figures. Text from papers and topics only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

/** Children that are false, null or empty are left out. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter(Boolean));
}

/** Ignores the second click of a double click, which would land on whatever has taken a button's place. */
export const onSingleClick = (action) => (event) => {
  if (event.detail <= 1) action();
};

export const button = (text, action, properties = {}) =>
  element("button", { type: "button", onclick: onSingleClick(action), ...properties }, text);

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const dateAndTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** Shows what has just happened, perhaps with buttons for what can be done about it. */
export function say(text, ...buttons) {
  fill(byId("message"), text, ...buttons);
}

/** Shows what must not be missed. With no argument, it hides that again. */
export function warn(...content) {
  fill(byId("warning"), ...content);
  byId("warning").hidden = !content.length;
}

export const isTextBox = (target) => target.matches("input:not([type=checkbox]), textarea, select");
