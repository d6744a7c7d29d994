// A barcode scanner is a very fast keyboard. Its digits must open the next case, and not label this one's cells.

import { byId } from "../dom.js";

const PAUSE_MS = 60;
const SHORTEST = 3;
const SHORTEST_WITHOUT_ENTER = 6;
const TYPED_INTO = "textarea, select, input:not([type=checkbox])";

export function listenForBarcodes(store) {
  let held = [];
  let timer;

  function release(shortest) {
    clearTimeout(timer);
    const keys = held;
    held = [];
    if (keys.length >= shortest) return open(keys.map(({ key }) => key).join(""));
    if (!byId("desk").inert) for (const key of keys) document.activeElement.dispatchEvent(new KeyboardEvent("keydown", key));
    return false;
  }

  function open(accession) {
    dispatchEvent(new Event("scanned"));
    byId("desk").inert = true;
    document.querySelector("dialog[open]")?.close();
    byId("scanned").elements.accession.value = accession;
    store.settled().then(() => byId("scanned").submit());
    return true;
  }

  addEventListener(
    "keydown",
    (event) => {
      const { key, target, isTrusted, repeat } = event;
      if (!isTrusted || ["Shift", "CapsLock", "AltGraph"].includes(key)) return;
      const command = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
      const character = key.length === 1 && (key !== " " || held.length > 0) && !command && !repeat;
      if (character && !target.matches(TYPED_INTO)) {
        held.push(event);
        clearTimeout(timer);
        timer = setTimeout(() => release(SHORTEST_WITHOUT_ENTER), PAUSE_MS);
      } else if (!release(["Enter", "Tab"].includes(key) ? SHORTEST : Infinity) && !byId("desk").inert) return;
      event.preventDefault();
      event.stopImmediatePropagation();
    },
    { capture: true },
  );
}
