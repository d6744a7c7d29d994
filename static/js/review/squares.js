// The cells around what the viewer shows, fetched square by square: a slide has too many to fetch at once.

const SIDE_MICRONS = 512;
const SIDE_PIXELS = 2048; // for an image with no scale
const MOST_IN_VIEW = 12;
const MOST_KEPT = 64;
const LINGER_MS = 150; // A view that is only passing through needs no markers.

export class Squares {
  #kept = new Map();
  #timer = null;

  /** `fetchCells(image, window)` gives the cells within a window's left, top, right and bottom. */
  constructor(fetchCells, onArrival) {
    Object.assign(this, { fetchCells, onArrival });
  }

  /** The cells known so far in and around a view, or null if it takes in too much. The rest are sent for. */
  around(image, view) {
    const windows = windowsOver(image, view);
    clearTimeout(this.#timer);
    if (!windows) return null;
    const squares = windows.map((window) => this.#square(image, window));
    const missing = squares.filter((square) => !square.asked);
    if (missing.length) this.#timer = setTimeout(() => missing.forEach((square) => this.#fetch(square)), LINGER_MS);
    return squares.flatMap((square) => square.cells);
  }

  /** Has every square fetched again when it is next in view. Until then it keeps its cells. */
  expire() {
    for (const square of this.#kept.values()) square.asked = false;
  }

  #square(image, window) {
    const key = [image.id, ...Object.values(window)].join();
    const square = this.#kept.get(key) ?? { image, window, cells: [], asked: false };
    this.#kept.delete(key);
    this.#kept.set(key, square);
    if (this.#kept.size > MOST_KEPT) this.#kept.delete(this.#kept.keys().next().value);
    return square;
  }

  async #fetch(square) {
    square.asked = true;
    try {
      square.cells = await this.fetchCells(square.image, square.window);
    } catch {
      square.asked = false;
      return;
    }
    this.onArrival();
  }
}

function windowsOver(image, { left, top, right, bottom }) {
  const side = image.microns_per_pixel ? Math.round(SIDE_MICRONS / image.microns_per_pixel) : SIDE_PIXELS;
  const starts = (from, to, length) => {
    const [first, last] = [Math.max(from, 0), Math.min(to, length - 1)].map((end) => Math.floor(end / side));
    return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * side);
  };
  const [lefts, tops] = [starts(left, right, image.width), starts(top, bottom, image.height)];
  if (lefts.length * tops.length > MOST_IN_VIEW) return null;
  return tops.flatMap((top) => lefts.map((left) => ({ left, top, right: left + side, bottom: top + side })));
}
