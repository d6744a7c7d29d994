// Makes a whole row open its case, and redraws the list while images are being analysed.

import { pageHeaders } from "./api.js";
import { byId } from "./dom.js";

const REDRAW_MS = 3000;

document.addEventListener("click", ({ target }) => {
  if (target.closest("a, th:has(input)") || !getSelection().isCollapsed) return;
  target.closest(".worklist tbody tr")?.querySelector("a").click();
});

while (byId("cases")?.hasAttribute("data-analysing")) {
  await new Promise((resolve) => setTimeout(resolve, REDRAW_MS));
  // Rows must not change places during a click, under the keyboard, or once one is ticked.
  if (document.hidden || byId("cases").matches(":focus-within, :active, :has(:checked)")) continue;
  const response = await fetch(location.href, { headers: { ...pageHeaders(), "X-Background": "1" } }).catch(() => null);
  if (response?.redirected || response?.status === 401) break;
  if (!response?.ok) continue;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  byId("cases").replaceWith(fresh.getElementById("cases"));
}
