// The sweep's page: time against memory, with a colour for each mesh. Where nothing fits, the planner falls back
// on the plan with the least memory. Its time means nothing, so it stands in a strip above the plot.
const meshText = (point) => point.mesh.map(({ size }) => size).join("x");
const budgetText = (point) => (point.budget_bytes === null ? "none" : bytesText(point.budget_bytes));
const planned = data.points.filter((point) => point.cost);
const [fitting, misfits] = [true, false].map((fits) => planned.filter((point) => point.cost.fits === fits));
const meshes = [...new Set(planned.map(meshText))];
const misfitMeshes = [...new Set(misfits.map(meshText))];
const colourOf = (point) => PALETTE[meshes.indexOf(meshText(point)) % PALETTE.length];
const [LEFT, STRIP_TOP, STRIP_ROW] = [76, 44, 16];

const memoryOf = (point) => point.cost.peak_memory_bytes;
const timeOf = (point) => point.cost.total_seconds;
const budgets = [...new Set(data.points.map((point) => point.budget_bytes))].filter((bytes) => bytes !== null);

function describe(point) {
  const start = `mesh ${meshText(point)}, budget ${budgetText(point)}: `;
  return point.cost.fits ? `${start}${secondsText(timeOf(point))} in ${bytesText(memoryOf(point))}`
    : `${start}does not fit; the least memory found is ${bytesText(memoryOf(point))}`;
}

function scale(values, areBytes, from, to) {
  const margin = 0.002 * Math.max(...values);
  const marks = ticks(Math.max(Math.min(...values) - margin, 0), Math.max(...values) + margin, areBytes);
  return { marks, at: (value) => from + ((to - from) * (value - marks[0])) / (marks.at(-1) - marks[0]) };
}

// Close marks need more digits than a figure usually has.
function timeMark(seconds, marks) {
  const [factor, unit] = [[1, "s"], [1e3, "ms"], [1e6, "us"]].find(([factor]) => marks.at(-1) * factor >= 1) ?? [1e9, "ns"];
  return `${Number((seconds * factor).toPrecision(6))} ${unit}`;
}

// A budget far above every plan would squeeze them together, so it is only named.
function layOut(width) {
  const top = misfits.length ? STRIP_TOP + STRIP_ROW * misfitMeshes.length + 12 : 24;
  const [right, bottom] = [width - 30, top + (fitting.length ? 340 : 0)];
  const shownBudgets = budgets.filter((bytes) => bytes < 4 * Math.max(...planned.map(memoryOf)));
  const x = scale([...planned.map(memoryOf), ...shownBudgets], true, LEFT, right);
  const y = fitting.length ? scale(fitting.map(timeOf), false, bottom, top) : { marks: [] };
  const place = (point) => [x.at(memoryOf(point)),
    point.cost.fits ? y.at(timeOf(point)) : STRIP_TOP + STRIP_ROW * misfitMeshes.indexOf(meshText(point))];
  return { width, top, right, bottom, x, y, place, shownBudgets };
}

function frame({ width, top, right, bottom, x, y, shownBudgets }) {
  const everyNth = Math.ceil((64 * x.marks.length) / (right - LEFT + 64));
  const budgetLine = (bytes) => svg("path", { class: "budget", d: `M${x.at(bytes)} 16V${bottom}` });
  const budgetWords = shownBudgets.length === 1 ? `budget ${bytesText(shownBudgets[0])}` : "dashed lines are budgets";
  return [
    ...x.marks.flatMap((bytes, i) => [svg("line", { class: "grid", x1: x.at(bytes), x2: x.at(bytes), y1: 16, y2: bottom }),
      i % everyNth === 0 && svg("text", { x: x.at(bytes), y: bottom + 16, "text-anchor": "middle" }, bytesText(bytes))]),
    ...y.marks.flatMap((seconds) => [svg("line", { class: "grid", x1: LEFT, x2: right, y1: y.at(seconds), y2: y.at(seconds) }),
      svg("text", { x: LEFT - 6, y: y.at(seconds) + 4, "text-anchor": "end" }, timeMark(seconds, y.marks))]),
    ...shownBudgets.map(budgetLine),
    shownBudgets.length > 0 && svg("text", { class: "bad", x: Math.min(Math.max(x.at(shownBudgets[0]), 80), width - 80), y: 11, "text-anchor": "middle" }, budgetWords),
    misfits.length > 0 && svg("text", { class: "strong", x: 0, y: STRIP_TOP - 16 }, "does not fit"),
    ...misfitMeshes.map((mesh, row) => svg("text", { x: LEFT - 8, y: STRIP_TOP + STRIP_ROW * row + 4, "text-anchor": "end" }, mesh)),
    svg("text", { class: "strong", x: (LEFT + right) / 2, y: bottom + 36, "text-anchor": "middle" }, "peak memory on each device"),
    fitting.length > 0 && svg("text", { class: "strong", transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, "step time"),
  ];
}

// The best first, then one point of each mesh. Each takes the first free place, or is left to the legend.
function labels({ width: whole, place }) {
  const taken = fitting.map(place).map(([x, y]) => ({ x: x - 5, y: y + 5, width: 10 }));
  const isFree = (box) => box.x > LEFT && box.x + box.width < whole && taken.every((other) =>
    Math.abs(box.y - other.y) >= 12 || box.x >= other.x + other.width || other.x >= box.x + box.width);
  const bestFirst = [...fitting].sort((a, b) => b.best - a.best);
  return [...new Set(bestFirst.map(meshText))].map((mesh) => {
    const point = bestFirst.find((each) => meshText(each) === mesh);
    const text = point.best ? `best: ${mesh}, ${secondsText(timeOf(point))} in ${bytesText(memoryOf(point))}` : mesh;
    const [width, [x, y]] = [7 * text.length, place(point)];
    const places = [[-width / 2, -13], [12, 4], [-12 - width, 4], [-width / 2, 22], [10, -10], [-width, -13]]
      .map(([dx, dy]) => ({ x: x + dx, y: y + dy, width }));
    const box = places.find(isFree) ?? (point.best && { ...places[0], x: Math.max(Math.min(places[0].x, whole - width), 0) });
    if (box) taken.push(box);
    return box && svg("text", { class: point.best ? "strong best" : "strong", x: box.x, y: box.y }, text);
  });
}

function plot(width) {
  const layout = layOut(width);
  const curve = (mesh, i) => svg("polyline", { fill: "none", stroke: PALETTE[i % PALETTE.length],
    points: fitting.filter((point) => meshText(point) === mesh).map(layout.place).join(" ") });
  const dot = (point) => {
    const [cx, cy] = layout.place(point);
    return svg("g", { class: point.cost.fits ? "fits" : "misfit" },
      point.best && svg("circle", { cx, cy, r: 9, fill: "none", stroke: "var(--good)", "stroke-width": 2 }),
      svg("circle", { cx, cy, r: 4.5, stroke: colourOf(point), fill: point.cost.fits ? colourOf(point) : "var(--card)" }));
  };
  const [cursor, words] = [svg("circle", { class: "cursor" }), caption()];
  const show = (i) => {
    const [cx, cy] = layout.place(planned[i]);
    fill(cursor, { cx, cy, r: 7 }, []);
    words.textContent = describe(planned[i]);
    byId("points").querySelectorAll("tbody tr").forEach((row, n) => row.classList.toggle("pointed", data.points[n] === planned[i]));
  };
  const partAt = (x, y) => {
    const distances = planned.map(layout.place).map(([cx, cy]) => Math.hypot(cx - x, cy - y));
    return distances.indexOf(Math.min(...distances));
  };
  const chart = svg("svg", { class: "chart", width, height: layout.bottom + 44 }, frame(layout), meshes.map(curve), planned.map(dot), labels(layout), cursor);
  const start = Math.max(planned.findIndex((point) => point.best), 0);
  return [withCursor(chart, { label: "Step time against peak memory", count: planned.length, columns: 1, start, partAt, show }),
    legend(meshes.map((mesh, i) => [PALETTE[i % PALETTE.length], `mesh ${mesh}`])), words];
}

document.title = `${data.graph} - shardplan sweep`;
byId("title").textContent = data.graph;
byId("machine").textContent = `on ${data.hardware} devices${budgets.length === 1 ? `, with ${bytesText(budgets[0])} on each` : ""}`;
fill(byId("best"), { class: fitting.length ? "" : "bad" }, [data.summary]);
fill(byId("warnings"), {}, data.warnings.map((warning) => html("li", {}, warning)));
byId("points").append(fill(table(data.table, { rowClass: (row) => (data.points[row]?.best ? "best" : "") }), { class: "wide" }, []));
if (planned.length) responsive(byId("plot"), plot);
else byId("plot").append("No plan was found.");
