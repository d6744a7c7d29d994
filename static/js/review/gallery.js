// The rows of tiles. Tiles are kept and updated in place, so that nothing moves under the reader's hand.

import { countedUpTo, element } from "../dom.js";
import { STATUS } from "./frame.js";
import { Groups } from "./groups.js";
import { imageVerdict, isWeak, verdict } from "./labels.js";

export class Gallery {
  #tiles = new Map();
  #sections = new Map();
  /** What each tile was last drawn from. A key press then touches two tiles, however many there are. */
  #drawn = new Map();

  constructor(root, store, { done, onPick, onMore }) {
    Object.assign(this, { root, store, done, onPick, onMore, groups: new Groups(store) });
  }

  rows() {
    const { store, groups } = this;
    groups.update();
    const inRows = new Set(store.rows.flatMap((row) => row.cells));
    const added = [...store.added].filter((cell) => !inRows.has(cell) && store.images.has(cell.image));
    const images = [...store.images.values()].sort((a, b) => a.id - b.id);
    const marks = (wanted) => images.filter((image) => (image.status === "assessed") === wanted).map((i) => i.mark);
    // In a case, images have rows of their own. Elsewhere, a labelled image sits among the cells.
    const belongs = (cell, row) => (cell.shape === "image" ? row.wide || !store.stamp : !store.shown(cell).retired);
    const imageRows = [
      { key: "unassessed", title: "Images that the model has not assessed", cells: marks(false), wide: true, total: 0 },
      { key: "images", title: "Images", cells: marks(true), wide: true, total: store.imageRow.total - marks(false).length },
    ];
    const cellRows = [...store.rows, { key: "new", title: "Just added", cells: added, total: 0 }];
    cellRows.sort((a, b) => (a.key === "normal") - (b.key === "normal"));
    const placed = new Set();
    return [...cellRows, ...(store.stamp ? imageRows : [])]
      .map((row) => {
        const cells = row.cells.filter((cell) => belongs(cell, row) && !placed.has(cell) && placed.add(cell));
        return { row, cells: cells.filter((cell) => groups.first(cell) === cell), held: cells };
      })
      .filter(({ row, cells }) => cells.length || store.hasMore(row));
  }

  order() {
    return this.rows().flatMap(({ cells }) => cells);
  }

  draw(selection) {
    const chosen = new Set(selection.cells);
    const rows = this.rows();
    const order = rows.flatMap(({ cells }) => cells);
    const stop = order.includes(selection.current) ? selection.current : order[0];
    setChildren(this.root, rows.map((row) => this.#section(row)));
    for (const cell of order) this.#update(cell, chosen.has(cell), cell === stop);
  }

  focus(cell) {
    const tile = this.#tiles.get(cell);
    if (!tile?.isConnected) return this.root.focus({ preventScroll: true });
    tile.focus({ preventScroll: true });
    tile.scrollIntoView({ block: "nearest" });
  }

  /** The cell drawn above (-1) or below (1) this one. */
  neighbour(cell, direction) {
    const from = this.#tiles.get(cell)?.getBoundingClientRect();
    if (!from) return null;
    const order = this.order();
    let best = null;
    for (let index = order.indexOf(cell) + direction; order[index]; index += direction) {
      const { top, left } = this.#tiles.get(order[index]).getBoundingClientRect();
      const place = { cell: order[index], down: Math.round((top - from.top) * direction), across: Math.abs(left - from.left) };
      if (best && place.down > best.down) break;
      if (place.down > 4 && (!best || place.across < best.across)) best = place;
    }
    return best?.cell;
  }

  #section({ row, cells, held }) {
    if (!this.#sections.has(row.key)) {
      const attributes = { role: "listbox", "aria-label": row.title, "aria-multiselectable": "true" };
      const parts = {
        count: element("span", { class: "count" }),
        note: element("span", { class: "muted small" }),
        more: element("button", { class: "button small quiet", onclick: () => this.#more(parts) }),
        list: element("div", { class: row.wide ? "tiles wide" : "tiles", ...attributes }),
      };
      const heading = element("div", { class: "row-heading" }, element("h2", {}, row.title), parts.count, parts.note);
      parts.node = element("div", { class: `gallery-row toned ${row.key}` }, heading, parts.list, parts.more);
      this.#sections.set(row.key, parts);
    }
    const parts = Object.assign(this.#sections.get(row.key), { row });
    const { left, exact } = this.store.folded(row);
    const reviewed = held.filter(this.done).length;
    const notes = [row.key === "normal" && "most doubtful first", reviewed && `${reviewed} reviewed`, held.length > cells.length && "some are grouped"];
    const folded = left ? ` (${countedUpTo(left, exact)} ${row.wide ? "image" : "cell"}${left === 1 && exact ? "" : "s"} not shown)` : "";
    update(parts.count, { textContent: countedUpTo(held.length + left, exact) });
    update(parts.note, { textContent: notes.filter(Boolean).join(" · ") });
    update(parts.more, { textContent: `Show more${folded}`, hidden: !this.store.hasMore(row) });
    update(parts.list, { hidden: !cells.length });
    setChildren(parts.list, cells.map((cell) => this.#tile(cell)));
    return parts.node;
  }

  async #more({ more, row }) {
    more.disabled = true;
    await this.onMore(row);
    more.disabled = false;
  }

  #tile(cell) {
    if (!this.#tiles.has(cell)) {
      const onerror = () => {
        picture.removeAttribute("src"); // so that the next drawing asks for it again
        this.#drawn.delete(cell);
      };
      // Low priority, so that the viewer's tiles do not wait behind a screenful of these.
      const picture = element("img", { alt: "", loading: "lazy", fetchpriority: "low", draggable: "false", onerror });
      const parts = [picture, element("span", { class: "caption" }), element("span", { class: "about" })];
      const onclick = (event) => this.onPick(cell, event);
      this.#tiles.set(cell, element("div", { role: "option", onclick }, parts));
    }
    return this.#tiles.get(cell);
  }

  #update(cell, selected, tabStop) {
    const tile = this.#tiles.get(cell);
    const [picture, caption, about] = tile.children;
    const shown = this.store.shown(cell);
    const image = this.store.images.get(cell.image);
    const whole = cell.shape === "image";
    const { by, tone, text } = whole && image.suggestion && !shown.label ? imageVerdict(image) : verdict(cell, shown);
    const source = whole ? image.thumbnail : cell.tile;
    const remark = whole ? (image.reason ?? "") : remarkOn(cell, image, shown, this.groups.members(cell).length);
    const flags = { unsaved: shown.unsaved, changed: cell.changedByOther, whole };
    const drawn = [cell.id, by, tone, text, source, remark, selected, tabStop, whole && image.status, Object.values(flags)].join();
    if (this.#drawn.get(cell) === drawn) return;
    this.#drawn.set(cell, drawn);
    if (picture.getAttribute("src") !== source) picture.src = source;
    tile.className = ["tile", ...Object.keys(flags).filter((flag) => flags[flag])].join(" ");
    tile.tabIndex = tabStop ? 0 : -1;
    tile.ariaSelected = selected;
    tile.dataset.cell = cell.id ?? "";
    caption.className = `caption badge ${tone} ${{ person: "confirmed", model: "suggested" }[by] ?? ""}`;
    caption.textContent = text || (whole && (image.reason || image.status === "queued") ? STATUS[image.status] : "No label");
    about.textContent = remark;
    const name = whole ? `Image ${image.name}` : "Cell";
    picture.alt = `${name}${{ person: ", labelled", model: ", suggested" }[by] ?? ""}`;
    const notes = [shown.unsaved && "Not saved yet", cell.changedByOther && "Changed by someone else"];
    tile.title = [whole && image.name, ...notes].filter(Boolean).join(". ");
  }
}

function remarkOn(cell, image, shown, count) {
  if (count > 1) return `${count} cells`;
  if (!image.microns_per_pixel) return "no scale";
  if (!shown.label && isWeak(cell.prediction)) return "weak";
  return cell.shape === "box" ? "box" : cell.added ? "added" : "";
}

function update(node, values) {
  for (const [name, value] of Object.entries(values)) if (node[name] !== value) node[name] = value;
}

/** Leaves the children alone when they are right already, so that focus and scrolling stay. */
function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}
