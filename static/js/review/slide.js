// What a whole slide adds to the viewer: its progress, its count of squamous cells, and its map.

import { api } from "../api.js";
import { byId, counted, svgElement } from "../dom.js";
import { hint } from "./notices.js";

const POLL_MS = 2000;
const FAULTS = { blurred: "Out of focus", obscured: "Dark, covered or colourless", foreign: "Unlike a Pap smear", failed: "Damaged or failed" };
// Bethesda's least numbers of squamous cells.
const ADEQUACY = [
  [12_000, "success", "Enough"],
  [8_000, "info", "Borderline if conventional"],
  [5_000, "warning", "Enough only if liquid-based"],
  [0, "error", "Too few"],
];
const FAR_MICRONS = 1.5; // a screen pixel, from which cells cannot be judged and the map may cover them

const number = (value) => value.toLocaleString("en");
const worstCellOf = ({ x, y }) => ({ x, y, isCell: true });
const percent = (share) => (share > 0 && share < 0.01 ? "under 1%" : `${Math.round(share * 100)}%`);

export class SlideMap {
  #image = null;
  #status = null;
  #map = null;
  #timer = null;
  #turns = {};

  constructor(viewer) {
    this.viewer = viewer;
    for (const kind of ["suspicious", "unreadable"]) byId(`next-${kind}`).addEventListener("click", () => this.#next(kind));
    byId("slide-whole").addEventListener("click", () => viewer.fit());
    // A clicked button that kept the focus would take the next Enter, which is meant for the cell.
    byId("slide").addEventListener("mousedown", (event) => event.preventDefault());
  }

  /** Whether the view is so wide that a click means "go there". */
  get far() {
    const { image, transform } = this.viewer;
    return image.kind === "slide" && (image.microns_per_pixel ?? 0.25) / transform.zoom > FAR_MICRONS;
  }

  show(image) {
    if (image === this.#image && image.status === this.#status) return;
    if (image !== this.#image) this.#take(null);
    [this.#image, this.#status] = [image, image.status];
    byId("slide").hidden = image.kind !== "slide";
    clearTimeout(this.#timer);
    if (image.kind === "slide") this.#load(image);
  }

  /** Follows the viewer. */
  move() {
    if (!this.#map) return;
    const { x, y, zoom } = this.viewer.transform;
    byId("slide-areas").setAttribute("transform", `translate(${x} ${y}) scale(${zoom})`);
    byId("slide-areas").classList.toggle("near", !this.far);
  }

  /** The worst cell of the suspicious area at this place, or else the place itself. */
  aim(place) {
    const holds = ({ left, top, width, height }) => place.x >= left && place.x < left + width && place.y >= top && place.y < top + height;
    const area = this.#map?.suspicious.find(holds);
    return area ? worstCellOf(area) : place;
  }

  async #load(image) {
    const status = this.#status;
    const map = await api("GET", `/api/v1/images/${image.id}/map/`, undefined, { background: true }).catch(() => null);
    if (image !== this.#image || status !== this.#status) return;
    if (map) this.#take(map);
    clearTimeout(this.#timer);
    if (!map || this.#status === "queued") this.#timer = setTimeout(() => this.#load(image), POLL_MS);
  }

  #take(map) {
    this.#map = map;
    byId("slide-areas").classList.add("near");
    byId("slide-figures").hidden = !map;
    for (const id of ["slide-areas", "slide-overview"]) byId(id).replaceChildren(...(map ? areas(map) : []));
    if (!map) return;
    const { width, height } = this.#image;
    byId("slide-overview").setAttribute("viewBox", `0 0 ${width} ${height}`);
    drawFigures(map, this.#status);
    if (this.viewer.ready) this.move();
  }

  #next(kind) {
    const all = this.#map[kind];
    const turn = (this.#turns[kind] = ((this.#turns[kind] ?? -1) + 1) % all.length);
    const area = all[turn];
    const whole = { ...area, x: area.left + area.width / 2, y: area.top + area.height / 2 };
    this.viewer.visit(kind === "suspicious" ? worstCellOf(area) : whole);
    const what = kind === "suspicious" ? `${counted(area.cells, "suspect cell")}${area.high_grade ? ", high grade" : ""}` : FAULTS[area.fault];
    const among = kind === "suspicious" && all.length < this.#map.suspicious_areas ? `the worst ${all.length}` : all.length;
    hint(`Area ${turn + 1} of ${among}: ${what}.`);
  }
}

function areas({ waiting, unreadable, suspicious }) {
  const path = (kind, boxes) =>
    svgElement("path", { class: kind, d: boxes.map(({ left, top, width, height }) => `M${left},${top}h${width}v${height}h${-width}z`).join("") });
  return [
    path("waiting", waiting),
    path("unreadable", unreadable),
    path("low", suspicious.filter((area) => !area.high_grade)),
    path("high", suspicious.filter((area) => area.high_grade)),
  ];
}

function drawFigures(map, status) {
  const busy = status === "queued";
  byId("slide-progress").hidden = !busy;
  byId("slide-progress-text").textContent = map.regions ? `Analysing: ${map.regions_done} of ${counted(map.regions, "region")}` : "Waiting for a worker";
  Object.assign(byId("slide-progress-bar"), { max: map.regions || 1, value: map.regions_done });
  const [, tone, words] = ADEQUACY.find(([least]) => map.squamous_cells >= least);
  byId("squamous").textContent = `${number(map.squamous_cells)} squamous cells${busy ? " so far" : ""}`;
  Object.assign(byId("adequacy"), { hidden: status !== "assessed", className: `badge ${tone}`, textContent: words });
  byId("next-suspicious").hidden = map.suspicious_areas === null;
  byId("next-suspicious").disabled = !map.suspicious.length;
  byId("suspicious-text").textContent = `${number(map.suspicious_areas ?? 0)} suspicious`;
  byId("next-unreadable").disabled = !map.unreadable.length;
  byId("unreadable-text").textContent = `${percent(map.unreadable_share)} unreadable`;
}
