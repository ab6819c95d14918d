// Which of a paper's headings are ticked, with the steps to undo and to redo.
//
// A step is {add, remove}, two lists of ids. Since it is a difference, it still applies after someone else has
// changed the ticks beneath it.

export const difference = (before, after) => ({
  add: after.filter((id) => !before.includes(id)),
  remove: before.filter((id) => !after.includes(id)),
});

export const isEmpty = (step) => !step.add.length && !step.remove.length;

const applied = (ids, step) => [...new Set([...ids.filter((id) => !step.remove.includes(id)), ...step.add])];
const reversed = (step) => ({ add: step.remove, remove: step.add });

export class Ticks {
  /** Takes what `JSON.stringify` made of another, or just `base`: the ids before any change. */
  constructor({ base, ids = base, topics = [], done = [], undone = [] }) {
    this.base = base;
    this.ids = ids;
    this.topics = topics; // the labels of those that the steps name, which the paper may not list
    this.done = done;
    this.undone = undone;
  }

  has(id) {
    return this.ids.includes(id);
  }

  get changes() {
    return difference(this.base, this.ids);
  }

  get isChanged() {
    return !isEmpty(this.changes);
  }

  remember(topics) {
    const unknown = topics.filter(({ id }) => !this.topics.some((known) => known.id === id));
    this.topics.push(...unknown.map(({ id, name, context, shares_name }) => ({ id, name, context, shares_name })));
  }

  change({ add = [], remove = [] }) {
    const step = difference(this.ids, applied(this.ids, { add, remove }));
    if (isEmpty(step)) return;
    this.ids = applied(this.ids, step);
    this.done.push(step);
    this.undone = [];
  }

  /** Gives the step that it took, or null if there is nothing to undo. */
  undo() {
    return this.#reverseLast(this.done, this.undone);
  }

  redo() {
    return this.#reverseLast(this.undone, this.done);
  }

  /** Lays the changes over a new base. One undo then brings back the ticks as they were. */
  rebase(base) {
    const merged = applied(base, this.changes);
    this.base = base;
    this.change(difference(this.ids, merged));
  }

  #reverseLast(from, to) {
    if (!from.length) return null;
    const step = reversed(from.pop());
    this.ids = applied(this.ids, step);
    to.push(step);
    return step;
  }
}
