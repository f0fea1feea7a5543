// The plan's page: the summary above the graph, and the tables below it.
function breakdown(parts, format) {
  const total = parts.reduce((sum, [, value]) => sum + value, 0);
  const shown = parts.map(([name, value], i) => ({ name, value, colour: PALETTE[i] })).filter(({ value }) => value > 0);
  const piece = ({ name, value, colour }) => html("span", { title: name, style: `flex:${value / total};background:${colour}` });
  return [html("div", { class: "bar" }, shown.map(piece)),
    legend(shown.map(({ name, value, colour }) => [colour, `${name} ${format(value)}`]))];
}

// A click anywhere on a row follows its link, which lists the row's values in the graph.
function linkedTable(name) {
  if (data[name].rows.length < 2) return "None.";
  const content = (text, row, title) => (title !== "value" && title !== "name" ? text
    : link(`${name}.${row}`, { group: `${name}.${row}`, node: data[`${name}_nodes`][row][0] }, "status", plainPath(text)));
  const click = (event) => event.target.closest("a") || !getSelection().isCollapsed || event.target.closest("tr")?.querySelector("a")?.click();
  return fill(table(data[name], { content }), { class: "linked", click }, []);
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
  const overlaps = cost.exposed_communication_seconds < cost.communication_seconds * (1 - 1e-9);
  const communication = overlaps ? [["exposed communication", cost.exposed_communication_seconds]] : collectives;
  byId("time").append(...breakdown([["compute", cost.compute_seconds], ...communication, ["bubble", cost.bubble_seconds]], secondsText));
  const kinds = collectives.filter(([, seconds]) => seconds).map(([name, seconds]) => `${name} ${secondsText(seconds)}`).join(", ");
  if (overlaps) byId("time").append(html("p", { class: "note" }, `Before overlap, communication takes ${secondsText(cost.communication_seconds)}: ${kinds}.`));
  fill(byId("memory-title"), { class: cost.fits ? "" : "bad" }, [`Peak memory ${data.peak_text}`]);
  byId("peak").append(...breakdown(Object.entries(data.peak), bytesText));
  byId("axes").append(table(data.axes));
  if (data.rewrite) byId("time-title").append(` (${data.rewrite})`);
  byId("recomputation").hidden = data.recomputed.rows.length < 2;
  byId("recomputed").append(table(data.recomputed));
  for (const name of ["live", "parameters", "collectives"]) byId(name).append(linkedTable(name));
  drawMemory();
}

drawSummary();
openFirstView();
const inView = openRows(root, 0, []).map(({ item }) => item).filter((item) => !item.children);
firstChoice = (inView.length ? inView : nodes).reduce((best, node) => (best && secondsOf(best) >= secondsOf(node) ? best : node), null)?.id;
readAddress();
byId("search").addEventListener("input", (event) => refine({ search: event.target.value }));
byId("communicating").addEventListener("change", (event) => refine({ communicating: event.target.checked ? "1" : "" }));
byId("skip").addEventListener("click", () => keyed("detail")?.focus());
byId("rows").addEventListener("keydown", moveAmongRows);
new ResizeObserver(drawArcs).observe(byId("rows"));
