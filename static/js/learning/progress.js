// Follows a training run, and reloads the page when it ends.

import { pageHeaders } from "../api.js";

const PAUSE_MS = 1000;
const panel = document.querySelector("[data-run]");

async function follow() {
  // In the background, so that watching a long run does not keep an idle login alive.
  const response = await fetch(panel.dataset.run, { headers: { ...pageHeaders(), "X-Background": "1" } }).catch(() => null);
  if (response?.status === 401) return location.reload();
  if (response?.ok) {
    const run = await response.json();
    if (run.finished_at) return location.reload();
    const stage = panel.querySelector("[data-stage]");
    if (run.stage && stage.textContent !== run.stage) stage.textContent = run.stage;
    panel.querySelector("[data-percent]").textContent = `${Math.round(run.progress * 100)}%`;
    panel.querySelector("progress").value = run.progress;
  }
  setTimeout(follow, PAUSE_MS);
}

if (panel) follow();
