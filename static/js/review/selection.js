// The current cell, and the others chosen with it.

export class Selection extends EventTarget {
  current = null;
  cells = [];
  #anchor = null;

  /** `order()` gives the gallery's cells as they are laid out, and `members(cell)` those that a tile stands for. */
  constructor(order, members) {
    super();
    Object.assign(this, { order, members });
  }

  /** A cell that is picked in the viewer is selected `alone`, without its group. */
  select(cell, alone = false) {
    this.#anchor = cell;
    this.#set(cell, cell ? (alone ? [cell] : this.members(cell)) : []);
  }

  /** Selects from the last plainly selected cell to this one. A range never takes in whole images. */
  extendTo(cell) {
    const order = this.order();
    const ends = [order.indexOf(this.#anchor), order.indexOf(cell)];
    if (ends.includes(-1) || !this.#alike(cell)) return this.select(cell);
    const range = order.slice(Math.min(...ends), Math.max(...ends) + 1);
    this.#set(cell, range.filter((other) => this.#alike(other)).flatMap(this.members));
  }

  toggle(cell, alone = false) {
    if (!this.current || this.current.draft || !this.#alike(cell)) return this.select(cell, alone);
    const group = alone ? [cell] : this.members(cell);
    const others = this.cells.filter((other) => !group.includes(other));
    if (others.length === this.cells.length) this.#set(cell, [...others, ...group]);
    else if (others.length) this.#set(others.at(-1), others);
  }

  #alike(cell) {
    return (cell.shape === "image") === (this.#anchor.shape === "image");
  }

  #set(current, cells) {
    Object.assign(this, { current, cells });
    this.dispatchEvent(new Event("change"));
  }
}
