// A clump or a dark lump is found as many nuclei. The gallery shows one tile for them all.

const CLOSE_MICRONS = 15; // between two nuclei; those of mature cells lie further apart
const LONGEST_REACH_MICRONS = 11; // of a flagged cell's cytoplasm, which joins it to those that it touches
const WIDEST_MICRONS = 40; // from the first, so that the viewer can show them all
const FLAGGED = ["high", "low", "other", "uncertain"];
const APART = ["normal", "all"];

export class Groups {
  #rows = [];
  #clumps = [];
  #split = new Set();
  #members = new Map();
  #first = new Map();

  constructor(store) {
    this.store = store;
  }

  /** Cells of one clump share a tile only while they share a label, so a tile never speaks for another's. */
  update() {
    const { rows, stamp } = this.store;
    const lists = stamp ? rows.map((row) => row.cells) : [];
    if (lists.length !== this.#rows.length || lists.some((cells, place) => cells !== this.#rows[place])) {
      const among = (keys) => this.#findClumps(rows.filter((row) => stamp && keys.includes(row.key)).flatMap((row) => row.cells), keys === FLAGGED);
      [this.#rows, this.#clumps] = [lists, [among(FLAGGED), ...APART.map((key) => among([key]))].flat()];
    }
    this.#members.clear();
    this.#first.clear();
    for (const clump of this.#clumps.filter(([first]) => !this.#split.has(first))) {
      const byLabel = new Map();
      for (const cell of clump) {
        const { state, label, retired } = this.store.shown(cell);
        const key = [state, label, retired].join();
        byLabel.set(key, [...(byLabel.get(key) ?? []), cell]);
      }
      for (const group of byLabel.values()) {
        this.#members.set(group[0], group);
        for (const cell of group) this.#first.set(cell, group[0]);
      }
    }
  }

  /** The cell whose tile stands for this one. It is the gravest of its group. */
  first(cell) {
    return this.#first.get(cell) ?? cell;
  }

  members(cell) {
    return this.#members.get(cell) ?? [cell];
  }

  /** Gives each cell of this one's clump a tile, or joins them again. Says whether it has a clump. */
  toggle(cell) {
    const [first] = this.#clumps.find((clump) => clump.includes(cell)) ?? [];
    if (first && !this.#split.delete(first)) this.#split.add(first);
    this.update();
    return Boolean(first);
  }

  #findClumps(cells, flagged) {
    const left = new Set(cells);
    const clumps = [];
    for (const first of left) {
      const scale = this.store.images.get(first.image)?.microns_per_pixel;
      const microns = (a, b) => Math.hypot(a.x - b.x, a.y - b.y) * scale;
      left.delete(first);
      const near = scale ? [...left].filter((cell) => cell.image === first.image && microns(cell, first) <= WIDEST_MICRONS) : [];
      const reach = new Map([first, ...near].map((cell) => [cell, flagged ? Math.min(radius(cell) * scale, LONGEST_REACH_MICRONS) : 0]));
      const touch = (a, b) => microns(a, b) <= Math.max(CLOSE_MICRONS, reach.get(a) + reach.get(b));
      const clump = new Set([first]);
      for (const member of clump) for (const cell of near) if (touch(cell, member)) clump.add(cell);
      for (const cell of clump) left.delete(cell);
      if (clump.size > 1) clumps.push([first, ...near.filter((cell) => clump.has(cell))]);
    }
    return clumps;
  }
}

/** In pixels, of a circle as large as the cell's outline. */
function radius({ prediction }) {
  const outline = prediction?.cytoplasm ?? [];
  const twiceArea = outline.reduce((sum, [x, y], place) => sum + x * outline.at(place - 1)[1] - y * outline.at(place - 1)[0], 0);
  return Math.sqrt(Math.abs(twiceArea) / 2 / Math.PI);
}
