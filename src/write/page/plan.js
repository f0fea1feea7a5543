// The plan's page: the summary above the graph, and the tables below it.
function breakdown(parts, format) {
  const total = parts.reduce((sum, [, value]) => sum + value, 0);
  const shown = parts.map(([name, value], i) => ({ name, value, colour: PALETTE[i] })).filter(({ value }) => value > 0);
  const piece = ({ name, value, colour }) => html("span", { title: name, style: `flex:${value / total};background:${colour}` });
  return [html("div", { class: "bar" }, shown.map(piece)),
    legend(shown.map(({ name, value, colour }) => [colour, `${name} ${format(value)}`]))];
}

function memoryChart() {
  const [width, height, left, top, bottom] = [660, 140, 56, 8, 120];
  const peak = data.cost.peak_memory_bytes;
  const showsBudget = data.budget >= 0 && data.budget < 2 * peak;
  const marks = ticks(0, Math.max(peak, showsBudget ? data.budget : 0, 1), true);
  const step = (width - left) / data.memory.length;
  const y = (bytes) => bottom - ((bottom - top) * bytes) / marks.at(-1);
  const outline = data.memory.map(([bytes], i) => `V${y(bytes)}H${left + (i + 1) * step}`).join("");
  const stretch = ([bytes, id], i) => {
    const node = nodes[Math.min(id, nodes.length - 1)];
    return node && svg("rect", { x: left + i * step, y: top, width: step, height: bottom - top, fill: "transparent",
      cursor: "pointer", click: () => reveal(node) }, svg("title", {}, `${bytesText(bytes)} at ${node.label || node.name}`));
  };
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Memory over time" },
    marks.flatMap((bytes) => [svg("line", { class: "grid", x1: left, x2: width, y1: y(bytes), y2: y(bytes) }),
      svg("text", { x: left - 6, y: y(bytes) + 4, "text-anchor": "end" }, bytesText(bytes))]),
    svg("path", { d: `M${left} ${bottom}${outline}V${bottom}Z`, fill: "var(--faint)", "fill-opacity": 0.45 }),
    showsBudget && svg("path", { d: `M${left} ${y(data.budget)}H${width}`, stroke: "var(--bad)", "stroke-dasharray": 4 }),
    showsBudget && svg("text", { x: left + 4, y: y(data.budget) + 12 }, "budget"),
    svg("text", { x: (left + width) / 2, y: height - 4, "text-anchor": "middle" },
      "live memory from the first op to the last; click to find the op"),
    data.memory.map(stretch));
}

function drawSummary() {
  const { cost } = data;
  document.title = `${data.name} - shardplan`;
  byId("title").textContent = data.name;
  byId("machine").textContent = `sharding plan for ${data.machine}`;
  fill(byId("warnings"), {}, data.warnings.map((warning) => html("li", {}, warning)));
  byId("time-title").textContent =
    `Step time ${secondsText(cost.total_seconds)}, ${data.quality}${cost.estimate ? " (an estimate for one micro-batch)" : ""}`;
  const collectives = Object.entries(cost.collectives).map(([name, { seconds }]) => [name, seconds]);
  byId("time").append(...breakdown([["compute", cost.compute_seconds], ...collectives], secondsText));
  fill(byId("memory-title"), { class: cost.fits ? "" : "bad" }, [`Peak memory ${data.peak_text}`]);
  byId("peak").append(...breakdown(Object.entries(data.peak), bytesText));
  byId("memory").append(memoryChart());
  for (const id of ["axes", "parameters", "collectives"]) byId(id).append(data[id].rows.length > 1 ? table(data[id]) : "None.");
}

drawSummary();
openFirstView();
const inView = openRows(root, 0, []).map(({ item }) => item).filter((item) => !item.children);
chosen = (inView.length ? inView : nodes).reduce((best, node) => (best && secondsOf(best) >= secondsOf(node) ? best : node), null);
draw();
byId("search").addEventListener("input", draw);
byId("communicating").addEventListener("change", draw);
