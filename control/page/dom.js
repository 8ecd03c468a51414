// Builds elements. Every string becomes a text node here, so no name that a user chose is ever read as markup.

const UNSAFE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu; // controls, and what reorders the text around it
const HEATS = 7;
const tips = new WeakMap();

export const byId = (id) => document.getElementById(id);

export function plain(text) {
  const escape = (byte) => `\\x${byte.toString(16).padStart(2, "0")}`;
  return String(text).replace(UNSAFE, (character) =>
    Array.from(new TextEncoder().encode(character), escape).join(""),
  );
}

// A class may be a list, in which false entries are skipped. `tip` is a function that returns lines.
function build(element, { tip, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, Array.isArray(value) ? value.filter(Boolean).join(" ") : value);
  }
  if (tip) tips.set(element, tip);
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child instanceof Node ? child : plain(child));
  }
  return element;
}

export const html = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function show(id, ...children) {
  const focused = byId(id).contains(document.activeElement) && document.activeElement.dataset.key;
  byId(id).replaceChildren(build(document.createDocumentFragment(), {}, children));
  if (focused) {
    [...byId(id).querySelectorAll("[data-key]")]
      .find((each) => each.dataset.key === focused)
      ?.focus({ preventScroll: true });
  }
}

export const empty = (text) => html("p", { class: "empty" }, text);
export const tag = (tone, text) => html("span", { class: ["tag", tone] }, text);

// A column is its heading, a function from a row to its cell, and optionally a class.
export function table(columns, rows, attributesOf = () => ({})) {
  const cells = (row) => columns.map(([, cell, kind]) => html("td", { class: [kind] }, cell(row)));
  return html(
    "table",
    {},
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        columns.map(([heading, , kind]) => html("th", { class: [kind] }, heading)),
      ),
    ),
    html(
      "tbody",
      {},
      rows.map((row) => html("tr", attributesOf(row), cells(row))),
    ),
  );
}

const ruler = document.createElement("canvas").getContext("2d");
const family = getComputedStyle(document.body).fontFamily;

export function textWidth(text, font = "11px") {
  ruler.font = `${font} ${family}`;
  return ruler.measureText(plain(text)).width;
}

// SVG does not cut text to a width by itself.
export function fit(text, width, font) {
  const characters = [...plain(text)];
  if (textWidth(text, font) <= width) return text;
  while (characters.length && textWidth(`${characters.join("")}…`, font) > width) characters.pop();
  return `${characters.join("")}…`;
}

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= base;
  return `${Number(value.toPrecision(3))} ${units[unit]}`;
}

export const rate = (bits) =>
  scaled(Math.round(bits), 1000, ["bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"]);
export const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
export const duration = (us) => scaled(us, 1000, ["µs", "ms", "s"]);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const byName = new Intl.Collator("en", { numeric: true }).compare;

// The colour, from 0 to HEATS, of a share of the peak.
export const heat = (share) => Math.ceil(HEATS * share);

export const scale = (peak) => [
  html("span", {}, "0"),
  Array.from({ length: HEATS + 1 }, (_, step) => html("i", { class: `h${step}` })),
  html("span", {}, peak),
];

let pointer = null;

export function refreshTip() {
  let element = pointer && document.elementFromPoint(pointer.x, pointer.y);
  while (element && !tips.has(element)) element = element.parentElement;
  const tip = byId("tip");
  tip.hidden = !element;
  if (!element) return;
  show(
    "tip",
    tips
      .get(element)()
      .flat()
      .filter(Boolean)
      .map((line) => html("div", {}, line)),
  );
  const beside = (at, extent, room) =>
    `${Math.max(0, at + 14 + extent > room ? at - 14 - extent : at + 14)}px`;
  tip.style.left = "0";
  tip.style.left = beside(pointer.x, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = beside(pointer.y, tip.offsetHeight, document.documentElement.clientHeight);
}

for (const type of ["pointermove", "pointerdown", "pointerleave"]) {
  document.documentElement.addEventListener(type, (event) => {
    pointer = type === "pointerleave" ? null : { x: event.clientX, y: event.clientY };
    refreshTip();
  });
}
addEventListener("scroll", refreshTip, true);
