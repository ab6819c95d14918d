// Requests to the page's own server. A failed one throws an error whose message is fit to show.

const TIMEOUT_MS = 60_000;

/** Leaves out the parameters that have no value. */
export const queryString = (parameters) =>
  `?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;

export const get = (path, parameters = {}) => request(path + queryString(parameters));

export const post = (path, body) => send(path, JSON.stringify(body), "application/json");

export const send = (path, body, type) => request(path, { method: "POST", headers: { "Content-Type": type }, body });

async function request(address, options = {}) {
  let response;
  try {
    response = await fetch(address, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch {
    throw new Error("The server does not answer. Is hmltc still running?");
  }
  if (!response.ok) {
    const problem = await response.json().catch(() => ({}));
    const message = problem.detail ?? `The server answered with the error ${response.status}.`;
    throw Object.assign(new Error(message), { status: response.status });
  }
  return response.json();
}
