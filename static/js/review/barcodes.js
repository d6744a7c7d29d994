// A barcode scanner is a very fast keyboard. Its keys must open the next case, and change nothing in this one.

import { byId } from "../dom.js";
import { alertReader } from "./notices.js";

const PAUSE_MS = 100;
const SHORTEST = 3;
const SHORTEST_WITHOUT_ENTER = 6;
const TYPED_INTO = "textarea, input:not([type=checkbox])";
// A typist's fingers can be as quick, but her last word before Enter seldom has a digit.
const NOT_A_WORD = /^(?=.*\d)\S{5,}$/;

/** Gives the command that asks for an accession by hand. */
export function listenForBarcodes(store) {
  let burst = [];
  let timer;
  /** A control takes the keys as they come. This is what it held before them. */
  let before = null;

  function end(byEnter) {
    clearTimeout(timer);
    const [keys, control] = [burst, before];
    [burst, before] = [[], null];
    const text = keys.map(({ key }) => key).join("");
    const isBarcode = control?.node.matches(TYPED_INTO)
      ? byEnter && NOT_A_WORD.test(text)
      : keys.length >= (byEnter ? SHORTEST : SHORTEST_WITHOUT_ENTER);
    if (isBarcode && control) {
      control.node.value = control.value;
      control.node.dispatchEvent(new Event("input", { bubbles: true }));
    }
    if (isBarcode) open(text);
    else if (!control) for (const key of keys) document.activeElement.dispatchEvent(new KeyboardEvent("keydown", key));
  }

  function open(accession) {
    dispatchEvent(new Event("scanned"));
    document.querySelector("dialog[open]")?.close();
    alertReader(`Opening ${accession}, as soon as everything of this case is saved.`, {});
    byId("desk").inert = true;
    byId("scanned").elements.accession.value = accession;
    store.settled().then(() => byId("scanned").submit());
  }

  function onKey(event) {
    const { key, target, isTrusted, repeat } = event;
    if (!isTrusted || ["Shift", "CapsLock", "AltGraph"].includes(key) || target.closest("#next-slide, #pedal-dialog")) return;
    const command = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (key.length === 1 && (key !== " " || burst.length) && !command && !repeat && !byId("desk").inert) {
      if (!burst.length && target.matches(`select, ${TYPED_INTO}`)) before = { node: target, value: target.value };
      burst.push(event);
      clearTimeout(timer);
      timer = setTimeout(() => end(false), PAUSE_MS);
      if (before) return;
    } else {
      end(["Enter", "Tab"].includes(key));
      if (!byId("desk").inert || command || /^F\d/.test(key)) return;
    }
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  addEventListener("keydown", onKey, { capture: true });
  byId("scanned").addEventListener("submit", (event) => {
    event.preventDefault();
    open(event.target.elements.accession.value);
  });
  return () => byId("next-slide").showModal();
}
