// The next scan must replace a number that was refused, and must land in the box wherever the focus is.

import { byId } from "../dom.js";

const box = byId("id_accession");
box.select();
byId("id_bench").addEventListener("change", () => box.focus());

// Some scanners end a barcode with Tab.
let typedAt = -Infinity;
box.addEventListener("input", (event) => (typedAt = event.timeStamp));
box.addEventListener("keydown", ({ key, timeStamp }) => key === "Tab" && timeStamp - typedAt < 60 && box.form.requestSubmit());

addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
  if (/^\w$/.test(key) && !(ctrlKey || metaKey || target.matches("input, select"))) box.select();
});
