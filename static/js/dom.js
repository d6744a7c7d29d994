/** Builds an element. Children are nodes or strings, and a string is always text, never markup. */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svgElement(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.replace(/^on/, ""), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export const byId = (id) => document.getElementById(id);

/** For a count that may have stopped short of the end. */
export const countedUpTo = (number, exact) => `${number.toLocaleString("en")}${exact ? "" : "+"}`;

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** Fills a message, or hides it if there is nothing to say. */
export function say(id, ...content) {
  byId(id).replaceChildren(...content);
  byId(id).hidden = !content.length;
}

/** A UUID. crypto.randomUUID exists only over HTTPS, and a lab's own network may not have that. */
export function newId() {
  const hex = Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
