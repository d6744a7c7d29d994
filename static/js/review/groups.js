// A clump or a dark lump is found as many nuclei. The gallery shows one tile for them all.

const TOUCHING_MICRONS = 15; // between two nuclei; those of mature cells lie further apart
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
      const among = (keys) => this.#findClumps(rows.filter((row) => stamp && keys.includes(row.key)).flatMap((row) => row.cells));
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

  #findClumps(cells) {
    const left = new Set(cells);
    const clumps = [];
    for (const first of left) {
      const scale = this.store.images.get(first.image)?.microns_per_pixel;
      const microns = (a, b) => Math.hypot(a.x - b.x, a.y - b.y) * scale;
      left.delete(first);
      const near = scale ? [...left].filter((cell) => cell.image === first.image && microns(cell, first) <= WIDEST_MICRONS) : [];
      const clump = new Set([first]);
      for (const member of clump) for (const cell of near) if (microns(cell, member) <= TOUCHING_MICRONS) clump.add(cell);
      for (const cell of clump) left.delete(cell);
      if (clump.size > 1) clumps.push([first, ...near.filter((cell) => clump.has(cell))]);
    }
    return clumps;
  }
}
