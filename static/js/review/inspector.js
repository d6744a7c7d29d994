// Under the viewer: who says what, the scores, the measurements, and the most similar confirmed cells.

import { api } from "../api.js";
import { byId, counted, element } from "../dom.js";
import { confirmed, isWeak, suggested, suggestedForImage, suggestionOf, tone, words } from "./labels.js";

const MEASUREMENTS = [
  ["nuclear_area_um2", "Nucleus, µm²", 0],
  ["nc_ratio", "N:C ratio", 2],
  ["darkness", "Darkness", 2],
  ["roundness", "Roundness", 2],
];
const TIERS = { high: "High grade", low: "Low grade" };
const LEAST_SHOWN = 0.05;
const LINGER_MS = 200; // A reader who is stepping through cells does not need each one's look-alikes.
const LONGEST_WAIT_MS = 3000;

const isCleared = (cell) => cell?.prediction?.nucleus.length === 0;
const note = (text) => element("p", { class: "muted" }, text);

export class Inspector {
  #similarTo = null;
  #timer = null;
  #measuring = null;

  constructor(store) {
    this.store = store;
  }

  draw({ current: cell, cells }, oneTile) {
    const image = cell && this.store.images.get(cell.image);
    const plain = !cell?.prediction || isCleared(cell);
    byId("opinions").replaceChildren(...(cell ? this.#opinions(cell, cells, image, oneTile) : [element("strong", {}, "Nothing is selected")]));
    byId("evidence").hidden = plain;
    byId("no-evidence").hidden = !plain;
    this.#measureSoon(isCleared(cell) ? cell : null);
    if (plain) return byId("no-evidence").replaceChildren(...this.#whyNoEvidence(cell, image).map(note));
    byId("scores").replaceChildren(...scores(cell.prediction));
    byId("measurements").replaceChildren(...measurements(cell.prediction, image));
    if (this.#similarTo === cell) return;
    this.#similarTo = cell;
    byId("similar").replaceChildren();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#drawSimilar(cell), LINGER_MS);
  }

  async #measureSoon(cell) {
    if (this.#measuring === cell) return;
    // Whichever request brought its measurements, a cell that is not plain after all changes the gallery.
    const last = this.#measuring?.prediction;
    if (last && (last.label !== "NILM" || last.uncertain)) this.store.load();
    this.#measuring = cell;
    const url = `/api/v1/cells/${cell?.id}/`;
    for (let wait = LINGER_MS, asked = false; cell; wait = Math.min(1.5 * wait, LONGEST_WAIT_MS)) {
      await new Promise((done) => setTimeout(done, wait));
      if (this.#measuring !== cell) return;
      try {
        // The prediction alone: a colleague's label must come as news, or it would not be announced.
        if (asked) cell.prediction = (await api("GET", url, undefined, { background: true })).prediction;
        else await api("POST", `${url}measure/`);
        asked = true;
      } catch (error) {
        if (error.status === undefined) throw error; // Any other is tried again.
      }
      if (!isCleared(cell)) return this.store.changed();
    }
  }

  #opinions(cell, cells, image, oneTile) {
    const said = (who, badge) => element("span", { class: "said" }, element("span", { class: "muted" }, who), badge);
    const whole = cell.shape === "image";
    if (!oneTile) return [element("strong", {}, `${counted(cells.length, whole ? "image" : "cell")} selected`)];
    const shown = this.store.shown(cell);
    const guess = !whole && cell.prediction;
    const opinions = cell.opinions.filter((opinion) => !(shown.unsaved && opinion.mine));
    if (shown.unsaved && shown.label) opinions.push({ mine: true, label: shown.label });
    return [
      element("strong", {}, cells.length > 1 ? `Group of ${cells.length}` : `${cell.draft ? "New " : ""}${title(cell)}`),
      whole && image.suggestion && said(image.validated ? "Model" : "Model, not validated here", suggestedForImage(image)),
      guess && said(guess.uncertain && suggestionOf(guess) ? "Model, uncertain" : "Model", suggested(guess.label, guess.uncertain)),
      ...opinions.map(({ mine, reader, label, settles }) =>
        said(`${mine ? "You" : reader}${settles ? " settled" : ""}`, confirmed(label)),
      ),
      !shown.label && !cell.draft && element("span", { class: "muted" }, "Not reviewed"),
      cells.length > 1 ? element("span", { class: "why" }, "A key labels them all. G splits them.") : guess && whyFlagged(guess),
    ].filter(Boolean);
  }

  #whyNoEvidence(cell, image) {
    if (!cell) return ["Click a cell or a tile, or press N for the next flagged cell."];
    if (cell.draft) return ["Press a label's key to add it, or Esc to leave it out."];
    if (cell.shape === "image") {
      const waiting = image.status === "queued" && "This image is waiting to be analysed.";
      const hint = "A label's key labels the image as a whole. Click a nucleus to add that cell.";
      return [waiting, image.reason, image.note, hint].filter(Boolean);
    }
    if (isCleared(cell)) return ["The model's first look found this cell plainly normal.", "Waiting for its outlines and measurements…"];
    if (this.store.blind) return ["This is a blind read. The model's suggestions and other readers' labels are hidden."];
    if (cell.shape === "box") return ["The model does not score or measure a box."];
    if (!image.microns_per_pixel) return ["Set the image's scale to have this cell measured."];
    return ["Scores and measurements appear when the model has looked at this cell."];
  }

  async #drawSimilar(cell) {
    let found;
    try {
      const results = await api("GET", `/api/v1/cells/${cell.id}/similar/`);
      found = results.length ? results.map(lookAlike) : [note("None yet. They come from other patients' reviewed cells.")];
    } catch (error) {
      found = [note(error.message)];
    }
    if (this.#similarTo === cell) byId("similar").replaceChildren(...found);
  }
}

function title({ shape, draft }) {
  const name = { image: "Whole image", box: "Box", nucleus: "Cell" }[shape];
  return draft ? name.toLowerCase() : name;
}

function whyFlagged(prediction) {
  const why = "Weak: flagged so that few lesions are missed";
  return isWeak(prediction) && element("span", { class: "why", title: why }, why);
}

/** The two questions that the model answers, in its own order: is it abnormal, and if so, how grave. */
function scores({ abnormal, scores }) {
  const line = (text, shade, share) => {
    const bar = element("span", { class: `toned ${shade}` });
    bar.style.width = `${share * 100}%`;
    return element("li", {}, element("span", { title: text }, text), element("span", { class: "bar" }, bar), `${Math.round(share * 100)}%`);
  };
  const ranked = Object.keys(scores).sort((a, b) => scores[b] - scores[a]);
  const tiers = ["high", "low"].map((tier) => ranked.filter((name) => tone(name) === tier));
  const sum = (names) => names.reduce((total, name) => total + scores[name], 0);
  const graded = sum(tiers.flat());
  const grade = (names) => line(TIERS[tone(names[0])], tone(names[0]), sum(names) / graded);
  const own = ranked.filter((name) => tone(name) === "info" && scores[name] >= LEAST_SHOWN).slice(0, 2);
  return [
    line("Abnormal", "", abnormal),
    ...own.map((name) => line(words(name), "info", scores[name])),
    ...(graded ? [element("li", { class: "if-so" }, "If it is abnormal"), ...tiers.map(grade)] : []),
  ];
}

function measurements({ measurements, normal_ranges: ranges }, image) {
  return MEASUREMENTS.map(([name, text, digits]) => {
    const [value, [low, high] = []] = [measurements[name], ranges[name]];
    const rough = name === "nuclear_area_um2" && (image.scale_from === "estimate" || image.status === "queued") ? "≈" : "";
    // Compared as shown, so that 0.73 is not below a range that starts at 0.73.
    const shown = (number) => Number(number?.toFixed(digits));
    const outside = shown(value) > shown(high) ? ["▲", "above"] : shown(value) < shown(low) ? ["▼", "below"] : null;
    const sign = outside && element("span", { role: "img", "aria-label": `${outside[1]} normal` }, outside[0]);
    return element(
      "tr",
      { class: outside && "outside" },
      element("th", { scope: "row" }, text),
      element("td", { class: "value" }, rough + value.toFixed(digits)),
      element("td", { class: "sign" }, sign),
      element("td", { class: "muted" }, low === undefined ? "" : `${low.toFixed(digits)}–${high.toFixed(digits)}`),
    );
  });
}

function lookAlike({ tile, label }) {
  const picture = element("span", { class: "window" }, element("img", { src: tile, alt: "" }));
  return element("figure", {}, picture, element("figcaption", {}, confirmed(label)));
}
