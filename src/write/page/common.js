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

function quantity(value, step, units) {
  let unit = 0;
  for (; unit + 1 < units.length && value >= 0.9995 * step; unit++) value /= step;
  return `${value >= 999.5 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`;
}

const bytesText = (bytes) => quantity(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const secondsText = (seconds) => (seconds ? quantity(seconds * 1e9, 1000, ["ns", "us", "ms", "s"]) : "0 s");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function table({ alignment, rows }, rowClass = () => "") {
  const cells = (tag, row) => row.map((cell, i) => html(tag, { class: alignment[i] === "r" ? "right" : "" }, cell));
  return html("table", {}, rows.map((row, i) => html("tr", { class: rowClass(i) }, cells(i ? "td" : "th", row))));
}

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

