// What both pages use. A string given as a child becomes a text node, so nothing from the input is markup.
const data = JSON.parse(document.getElementById("data").textContent);
const PALETTE = ["#4f7fd1", "#e2731b", "#2f9e6b", "#c4508b", "#8a63c9", "#b8961a", "#2aa1b3", "#8b6b55"];

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Halves go to the even digit, as in the figures that the program has already printed.
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, roundingMode: "halfEven", useGrouping: false });

function quantity(value, step, units) {
  let unit = 0;
  for (; unit + 1 < units.length && value >= 0.9995 * step; unit++) value /= step;
  return `${value >= 999.5 ? Math.round(value) : THREE_DIGITS.format(value)} ${units[unit]}`;
}

const bytesText = (bytes) => quantity(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const secondsText = (seconds) => (seconds ? quantity(seconds * 1e9, 1000, ["ns", "us", "ms", "s"]) : "0 s");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// `content` may replace a cell. On a narrow screen each cell shows its own title.
function table({ alignment, rows: [titles, ...rows] }, { rowClass = () => "", content = (cell) => cell } = {}) {
  const side = (column) => (alignment[column] === "r" ? "right" : "");
  const cell = (text, row, column) => html("td", { class: side(column), "data-title": titles[column] }, content(text, row, titles[column]));
  return html("table", {}, html("thead", {}, html("tr", {}, titles.map((title, column) => html("th", { class: side(column) }, title)))),
    html("tbody", {}, rows.map((cells, row) => html("tr", { class: rowClass(row) }, cells.map((text, column) => cell(text, row, column))))));
}

// Adds a card after the summary.
const section = (title, ...children) => byId("more").appendChild(html("section", {}, html("h2", {}, title), ...children));

// Draws a picture at the container's width in pixels, so that its text never shrinks.
function responsive(container, draw) {
  let width = null;
  const redraw = () => {
    if (width === container.clientWidth) return;
    const hadFocus = container.contains(document.activeElement);
    width = container.clientWidth;
    container.replaceChildren(...[draw(Math.max(width, 200))].flat());
    if (hadFocus) container.querySelector("[tabindex]")?.focus({ preventScroll: true });
  };
  redraw();
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(container);
}

// Gives a picture a cursor over its `count` parts, which the pointer and the keys move alike.
// `partAt` takes a point of the picture, `show` draws the cursor, and `act` is for a click or Enter.
function withCursor(picture, { label, count, columns = 10, start = 0, partAt, show, act }) {
  let part = start;
  const move = (to) => show((part = Math.min(Math.max(to, 0), count - 1)));
  const point = (event) => {
    const box = picture.getBoundingClientRect();
    move(partAt(event.clientX - box.left, event.clientY - box.top));
  };
  const leap = Math.ceil(count / 10);
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, PageUp: -leap, PageDown: leap, Home: -count, End: count };
  const keydown = (event) => {
    if (event.altKey || event.metaKey || !(event.key in steps || (act && event.key === "Enter"))) return;
    event.preventDefault();
    if (event.key === "Enter") act(part);
    else move(part + steps[event.key]);
  };
  return fill(picture, { tabindex: 0, role: "application", "aria-label": `${label}; the arrow keys move through it`, keydown,
    focus: () => move(part), pointermove: point, click: (event) => (point(event), act?.(part)) }, []);
}

const caption = () => html("p", { class: "note caption", "aria-live": "polite" });

function legend(entries) {
  const entry = ([colour, text]) => html("span", {}, html("span", { class: "swatch", style: `background:${colour}` }), text);
  return html("div", { class: "legend" }, entries.map(entry));
}

// Round numbers that span the range. Bytes are round in their binary unit.
function ticks(low, high, areBytes) {
  const span = high - low || high || 1;
  const unit = areBytes ? 1024 ** Math.max(Math.floor(Math.log2(high || 1) / 10), 0) : 1;
  const power = 10 ** Math.floor(Math.log10(span / 4 / unit)) * unit;
  const step = power * [1, 2, 5, 10].find((factor) => power * factor * 5 >= span);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1);
  return Array.from({ length: count + 1 }, (_, i) => (first + i) * step);
}

