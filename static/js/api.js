// Calls to the REST API as the logged-in user.

export class ApiError extends Error {
  /** `status` is 0 when the server could not be reached. */
  constructor(status, body) {
    super(sentence(status, body));
    this.status = status;
    this.body = body;
    if (this.loggedOut) dispatchEvent(new Event("login-ended"));
  }

  get loggedOut() {
    return this.status === 401;
  }

  /** Whether the same request may succeed later. */
  get passing() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

function sentence(status, body) {
  if (status === 0) return "The server could not be reached.";
  if (status === 401 && body?.code !== "other_user") return "Your login has ended. Log in again in a new tab, then try again.";
  return body?.detail ?? `The server answered with error ${status}.`;
}

const meta = (name) => document.querySelector(`meta[name=${name}]`).content;
export const pageUser = meta("page-user");

/** Every request from a script carries these. The server refuses it if another user has logged in since. */
export function pageHeaders() {
  // Logging in again in another tab changes the cookie, and leaves the page's own token stale.
  const cookie = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/);
  return { "X-CSRFToken": cookie?.[1] ?? meta("csrf-token"), "X-Page-User": pageUser };
}

/**
 * Sends `body` (an object or FormData) and gives the JSON answer, or throws an ApiError.
 * A `background` call is none of the user's doing, so it does not keep their login alive.
 */
export async function api(method, url, body, { background = false, timeout = 60_000 } = {}) {
  const headers = { Accept: "application/json", ...pageHeaders() };
  if (background) headers["X-Background"] = "1";
  if (body !== undefined && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  let response, answer;
  try {
    response = await fetch(url, { method, headers, body, keepalive: background && method === "DELETE", signal: AbortSignal.timeout(timeout) });
    answer = response.headers.get("Content-Type")?.includes("json") ? await response.json() : null;
  } catch {
    throw new ApiError(0, null);
  }
  if (!response.ok) throw new ApiError(response.status, answer);
  return answer;
}

/** The fields that have a value, as a body for an upload. */
export function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value != null) form.append(name, value);
  return form;
}
