// The address says what the page shows, so a copied link, a reload and Back all bring the same thing.

import { queryString } from "../common/api.js";

/** Any of `queue`, `topic` and `paper`, and the filters of a list. */
export const here = () => Object.fromEntries(new URLSearchParams(location.search));

/** `following` has the ids of the papers that come next in the list from which this one was opened. */
export function push(place, following = []) {
  history.pushState({ hasEarlier: true, following }, "", queryString(place));
}

export function replace(place) {
  history.replaceState(history.state, "", queryString(place));
}

export const following = () => history.state?.following ?? [];

/** Whether Back would stay on this page. */
export const hasEarlier = () => Boolean(history.state?.hasEarlier);
