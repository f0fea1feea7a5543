// Memory over the step, with its peak and what is live there.
const peakPoint = data.memory.reduce((best, [bytes], point) => (bytes > data.memory[best][0] ? point : best), 0);
const nodeAtPoint = (point) => nodes[Math.min(data.memory[point][1], nodes.length - 1)];

function memoryChart(width) {
  const [height, left, top, bottom] = [150, 60, 22, 144];
  const peak = data.cost.peak_memory_bytes;
  const showsBudget = data.budget >= 0 && data.budget < 2 * peak;
  const marks = ticks(0, Math.max(peak, showsBudget ? data.budget : 0, 1), true);
  const step = (width - left) / data.memory.length;
  const x = (point) => left + (point + 0.5) * step;
  const y = (bytes) => bottom - ((bottom - top) * bytes) / marks.at(-1);
  const outline = data.memory.map(([bytes], i) => `V${y(bytes)}H${left + (i + 1) * step}`).join("");
  const peakIsLeft = x(peakPoint) < (left + width) / 2;
  const cursor = svg("path", { class: "cursor" });
  const words = fill(caption(), {}, ["Live memory from the first op to the last. Point at it or use the arrow keys; click or Enter finds the op."]);
  const chart = svg("svg", { class: "chart", width, height, "data-key": "memory" },
    marks.flatMap((bytes) => [svg("line", { class: "grid", x1: left, x2: width, y1: y(bytes), y2: y(bytes) }),
      svg("text", { x: left - 6, y: y(bytes) + 4, "text-anchor": "end" }, bytesText(bytes))]),
    svg("path", { d: `M${left} ${bottom}${outline}V${bottom}Z`, fill: "var(--faint)", "fill-opacity": 0.35 }),
    showsBudget && svg("path", { class: "budget", d: `M${left} ${y(data.budget)}H${width}` }),
    showsBudget && svg("text", { x: peakIsLeft ? width - 2 : left + 4, y: y(data.budget) + 13, "text-anchor": peakIsLeft ? "end" : "start" }, "budget"),
    cursor, svg("circle", { class: "peak", cx: x(peakPoint), cy: y(peak), r: 4 }),
    svg("text", { class: "strong peak", x: x(peakPoint), y: y(peak) - 8, "text-anchor": peakIsLeft ? "start" : "end" }, `peak ${bytesText(peak)}`));
  const show = (point) => {
    cursor.setAttribute("d", `M${x(point)} ${top}V${bottom}`);
    words.textContent = `${bytesText(data.memory[point][0])} at ${titleOf(nodeAtPoint(point))}`;
  };
  return [withCursor(chart, { label: "Memory over time", count: data.memory.length, start: peakPoint, show,
    partAt: (across) => Math.floor((across - left) / step), act: (point) => go({ node: nodeAtPoint(point).id }, "detail", "memory") }), words];
}

function drawMemory() {
  if (!nodes.length) return;
  responsive(byId("memory"), memoryChart);
  const node = nodeAtPoint(peakPoint);
  const rest = data.live_rest > 0 ? ` Smaller buffers, collectives in flight and the op's scratch space take ${bytesText(data.live_rest)} more.` : "";
  fill(byId("peak-op"), {}, ["The peak is at ", nodeLink("peak", node, titleOf(node)), `.${rest}`]);
}
