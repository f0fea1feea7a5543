// The sweep's page: time against memory, with a colour for each mesh.
const meshText = (point) => point.mesh.map(({ size }) => size).join("x");
const budgetText = (point) => (point.budget_bytes === null ? "none" : bytesText(point.budget_bytes));
const planned = data.points.filter((point) => point.cost);
const meshes = [...new Set(planned.map(meshText))];
const colourOf = (point) => PALETTE[meshes.indexOf(meshText(point)) % PALETTE.length];
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [1100, 440, 80, 1040, 24, 390];

function scale(key, areBytes, from, to) {
  const values = planned.map((point) => point.cost[key]);
  const margin = 0.002 * Math.max(...values);
  const marks = ticks(Math.max(Math.min(...values) - margin, 0), Math.max(...values) + margin, areBytes);
  const at = (value) => from + ((to - from) * (value - marks[0])) / (marks.at(-1) - marks[0]);
  return { marks, at, of: (point) => at(point.cost[key]) };
}

// Close marks need more digits than a figure usually has.
function timeMark(seconds, marks) {
  const [factor, unit] = [[1, "s"], [1e3, "ms"], [1e6, "us"]].find(([factor]) => marks.at(-1) * factor >= 1) ?? [1e9, "ns"];
  return `${Number((seconds * factor).toPrecision(6))} ${unit}`;
}

function frame(x, y) {
  return [
    ...x.marks.flatMap((bytes) => [svg("line", { class: "grid", x1: x.at(bytes), x2: x.at(bytes), y1: TOP, y2: BOTTOM }),
      svg("text", { x: x.at(bytes), y: BOTTOM + 16, "text-anchor": "middle" }, bytesText(bytes))]),
    ...y.marks.flatMap((seconds) => [svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y.at(seconds), y2: y.at(seconds) }),
      svg("text", { x: LEFT - 6, y: y.at(seconds) + 4, "text-anchor": "end" }, timeMark(seconds, y.marks))]),
    svg("text", { class: "strong", x: (LEFT + RIGHT) / 2, y: HEIGHT - 8, "text-anchor": "middle" }, "peak memory on each device"),
    svg("text", { class: "strong", transform: `translate(14 ${(TOP + BOTTOM) / 2}) rotate(-90)`, "text-anchor": "middle" }, "step time"),
  ];
}

// The best first, then one point of each mesh. Each takes the first free place, or is left to the tooltip.
function labels(x, y) {
  const taken = planned.map((point) => ({ x: x.of(point) - 5, y: y.of(point) + 5, width: 10 }));
  const isFree = (box) => box.x > LEFT && box.x + box.width < WIDTH && taken.every((other) =>
    Math.abs(box.y - other.y) >= 12 || box.x >= other.x + other.width || other.x >= box.x + box.width);
  const bestFirst = [...planned].sort((a, b) => b.best - a.best);
  return [...new Set(bestFirst.map(meshText))].map((mesh) => {
    const point = bestFirst.find((each) => meshText(each) === mesh);
    const text = point.best ? `best: ${mesh}, ${secondsText(point.cost.total_seconds)} in ${bytesText(point.cost.peak_memory_bytes)}` : mesh;
    const width = 7 * text.length;
    const places = [[-width / 2, -13], [12, 4], [-12 - width, 4], [-width / 2, 22], [10, -10], [-width, -13]]
      .map(([dx, dy]) => ({ x: x.of(point) + dx, y: y.of(point) + dy, width }));
    const box = places.find(isFree) ?? (point.best && places[0]);
    if (box) taken.push(box);
    return box && svg("text", { class: point.best ? "strong best" : "strong", x: box.x, y: box.y }, text);
  });
}

function plot() {
  const x = scale("peak_memory_bytes", true, LEFT, RIGHT);
  const y = scale("total_seconds", false, BOTTOM, TOP);
  const curve = (mesh) => {
    const points = planned.filter((point) => meshText(point) === mesh);
    return svg("polyline", { points: points.map((point) => [x.of(point), y.of(point)]).join(" "), fill: "none", stroke: colourOf(points[0]) });
  };
  const dot = (point) => svg("g", {},
    point.best && svg("circle", { cx: x.of(point), cy: y.of(point), r: 9, fill: "none", stroke: "var(--good)", "stroke-width": 2 }),
    svg("circle", { cx: x.of(point), cy: y.of(point), r: 4.5, stroke: colourOf(point), fill: point.cost.fits ? colourOf(point) : "var(--card)" }),
    svg("title", {}, `mesh ${meshText(point)}, budget ${budgetText(point)}: ${secondsText(point.cost.total_seconds)}, ` +
      bytesText(point.cost.peak_memory_bytes)));
  return [svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Step time against peak memory" },
    frame(x, y), meshes.map(curve), planned.map(dot), labels(x, y)),
  legend(meshes.map((mesh, i) => [PALETTE[i % PALETTE.length], `mesh ${mesh}`]))];
}

document.title = `${data.graph} - shardplan sweep`;
byId("title").textContent = data.graph;
byId("best").textContent = data.summary;
byId("plot").append(...(planned.length ? plot() : ["No plan was found."]));
byId("points").append(table(data.table, (row) => (data.points[row - 1]?.best ? "best" : "")));
