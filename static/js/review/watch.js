// Keeps an open case up to date: who else is here, what they labelled, and which images have come in.

import { api } from "../api.js";
import { byId, counted } from "../dom.js";
import { hint } from "./notices.js";

const BUSY_MS = 2000;
const QUIET_MS = 5000;

export function watchCase(caseId, store) {
  const url = `/api/v1/cases/${caseId}/presence/`;

  async function look() {
    const news = await api("POST", url, { after: store.cursor }, { background: true });
    byId("present").hidden = !news.others.length;
    byId("present").textContent = `Also open: ${news.others.join(", ")}`;
    if (store.outbox.waiting.length) return; // The same news comes again when our own is saved.
    store.cursor = news.cursor;
    const inGallery = new Set(store.rows.flatMap((row) => row.cells));
    // The server decides whether a cell that a colleague labelled earns a place in the gallery.
    const outside = takeReviews(news.cells).some((cell) => cell.shape !== "image" && !inGallery.has(cell));
    if (outside || news.stamp !== store.stamp) await store.load();
  }

  function takeReviews(cells) {
    const fresh = cells.filter((data) => data.revision > (store.find(data)?.revision ?? -1));
    const changed = fresh.map((data) => Object.assign(store.accept(data), { changedByOther: true }));
    if (changed.length) {
      hint(`${counted(changed.length, "label")} just changed in another window.`);
      store.changed();
    }
    return changed;
  }

  (async function keepLooking() {
    try {
      await look();
    } catch (error) {
      // The outbox reports a lost connection when it matters: once there is something to save.
      if (error.status === undefined) reportError(error);
    }
    const busy = [...store.images.values()].some((image) => image.status === "queued");
    setTimeout(keepLooking, busy ? BUSY_MS : QUIET_MS);
  })();

  addEventListener("pagehide", () => api("DELETE", url, undefined, { background: true }).catch(() => {}));
}
