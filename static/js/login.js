// Says that the login has ended, and holds a form back until there is a new one, so that nothing typed is lost.

import { pageHeaders } from "./api.js";
import { byId } from "./dom.js";

const SHORTEST_LOGIN_MS = 60_000;
const banner = byId("login-ended");
let confirmedAt = Date.now();
const firstToken = pageHeaders()["X-CSRFToken"];
let token = firstToken;

/** If the server cannot be asked, the form goes ahead as it would have. */
async function loggedIn() {
  const options = { method: "HEAD", headers: pageHeaders(), redirect: "manual", signal: AbortSignal.timeout(5000) };
  const answer = await fetch(banner.querySelector("a").dataset.check, options).catch(() => null);
  const ended = answer?.type === "opaqueredirect" || answer?.status === 401;
  banner.hidden = !ended;
  confirmedAt = ended ? 0 : Date.now();
  if (answer?.ok) token = pageHeaders()["X-CSRFToken"];
  return !ended;
}

let checking = false;

/** Whether the form was held back. It is sent again by itself if the login is alive. */
export function heldBack(event) {
  const form = event.target;
  if (!banner || event.defaultPrevented || form.getAttribute("method") !== "post") return false;
  if (Date.now() - confirmedAt < SHORTEST_LOGIN_MS || form.matches("[action$='/logout/']")) {
    // A new login brings a new token. It is copied only once the server has said that the user is the same.
    const field = form.querySelector("[name=csrfmiddlewaretoken]");
    if (field && token !== firstToken) field.value = token;
    return false;
  }
  event.preventDefault();
  if (!checking) {
    checking = true;
    loggedIn().then((alive) => {
      checking = false;
      if (alive) form.requestSubmit(event.submitter);
    });
  }
  return true;
}

if (banner) {
  addEventListener("login-ended", () => {
    banner.hidden = false;
    confirmedAt = 0;
  });
  addEventListener("focus", () => banner.hidden || loggedIn());
}
