// What speaks against a report: one list, and one tick for all of it.

import { element } from "../dom.js";

/** Tokens, kept apart from the lists, which are drawn afresh. A concern that changes gets a new token. */
export const ticked = new Set();

const isTicked = (tokens) => tokens.every((token) => ticked.has(token));

export function showConcerns(list, concerns, showCell, key) {
  const drawn = concerns.map(({ token, text, ids }) => [token, text, ids[0]]).join();
  list.hidden = !concerns.length;
  for (const box of list.querySelectorAll("input")) box.checked = isTicked(box.value.split(" "));
  if (list.dataset.drawn === drawn) return; // Drawing them again would take the focus.
  list.dataset.drawn = drawn;
  const together = concerns.filter(({ apart }) => !apart);
  const line = ({ code, ids }, words) => {
    const show = code.endsWith("_cells") && element("button", { type: "button", class: "button small", onclick: () => showCell(ids[0]) }, "Show");
    return element("li", {}, words, show);
  };
  const topics = [...new Set(together.map(({ topic }) => topic))].map((topic) => {
    const some = together.filter((concern) => concern.topic === topic);
    return line(some[0], element("span", {}, some.map(({ text, brief }, place) => (place ? brief : text)).join("; ")));
  });
  const decisions = concerns.filter(({ apart }) => apart).map((concern) => line(concern, tick([concern], concern.code === "abnormal_cells" ? `${concern.text}. Tick to overrule that` : concern.text)));
  const all = tick(together, "I have seen these, and my report holds", key && element("kbd", {}, key));
  all.firstChild.dataset.all = "";
  const focused = list.contains(document.activeElement);
  list.classList.toggle("error", concerns.some(({ code }) => code === "abnormal_cells"));
  list.classList.toggle("warning", !list.classList.contains("error"));
  list.replaceChildren(...(decisions.length ? [element("ul", {}, decisions)] : []), ...(topics.length ? [element("ul", {}, topics), all] : []));
  if (focused) list.querySelector("input")?.focus();
}

function tick(concerns, ...words) {
  const tokens = concerns.map(({ token }) => token);
  const oninput = ({ target }) => tokens.forEach((token) => ticked[target.checked ? "add" : "delete"](token));
  const box = element("input", { type: "checkbox", value: tokens.join(" "), checked: isTicked(tokens), oninput });
  return element("label", { class: "choice" }, box, ...words);
}
