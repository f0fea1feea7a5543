// The folded graph: a row for each folder or value that is in view, and arcs for the edges.
const [MOST_ARCS, MOST_MATCHES] = [2500, 300];
let rowsInView = [];

const longestOf = (items, measure = secondsOf) => Math.max(0, ...items.map(measure)) || 1;
const withoutFigures = (route) => route.replace(/ \(.*?\)/g, "");

function openRows(folder, depth, rows) {
  const longest = longestOf(folder.children);
  for (const item of folder.children) {
    rows.push({ item, depth, longest });
    if (item.open) openRows(item, depth + 1, rows);
  }
  return rows;
}

// A row shows what it adds to the step. A list that is sorted by communication shows all of that, hidden or not.
function timeCells(item, longest, onlyCommunication) {
  const [compute, hidden] = onlyCommunication ? [0, item.saved] : [item.compute, 0];
  const total = compute + exposedOf(item) + hidden;
  const part = (seconds, colour) => html("span", { style: `width:${(100 * seconds) / longest}%;background:var(${colour})` });
  return [html("span", { class: "time" }, total ? secondsText(total) : ""),
    html("span", { class: "bar", title: timesText(item) }, part(compute, "--compute"), part(exposedOf(item), "--moves"), part(hidden, "--good"))];
}

function valueCells(node, isMatch) {
  const routes = new Set([node.steps, ...node.users.map((edge) => edge.communicates && edge.route)].filter(Boolean));
  return [node.shape && tileIcon(node.spec), html("span", { class: "name" }, isMatch ? titleOf(node) : shortTitleOf(node)),
    html("span", { class: "spec" }, node.spec), html("span", { class: "about" }, `${node.shape} ${node.op}`),
    routes.size > 0 && html("span", { class: "moves" }, [...routes].map(withoutFigures).join("; "))];
}

function toggle(folder, position) {
  folder.open = !folder.open;
  draw();
  byId("rows").children[position].focus({ preventScroll: true });
}

function rowElement({ item, depth, longest, isMatch, onlyCommunication }, position) {
  const key = `value ${item.id}`;
  const attributes = item.children ? { class: "row folder", "aria-expanded": item.open, click: () => toggle(item, position) }
    : { class: item === chosenNode() ? "row value chosen" : "row value", "data-key": key, click: () => go({ node: item.id }, key) };
  const cells = !item.children ? valueCells(item, isMatch) : [
    html("span", { class: "name" }, `${item.open ? "▾" : "▸"} ${/^\d+$/.test(item.name) ? `${item.parent.name}/` : ""}${item.name}`),
    html("span", { class: "about" }, counted(item.count, "value"))];
  return html("button", { ...attributes, style: `--depth:${depth}` }, html("span", { class: "words" }, cells),
    timeCells(item, longest, onlyCommunication));
}

// The arrow keys work as in any tree.
function moveAmongRows(event) {
  const elements = [...byId("rows").children];
  const position = elements.indexOf(event.target);
  const { item } = rowsInView[position];
  const to = { ArrowUp: position - 1, ArrowDown: position + 1, Home: 0, End: elements.length - 1, ArrowRight: position + 1,
    ArrowLeft: rowsInView.findIndex((row) => row.item === item.parent) }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (item.children && event.key === (item.open ? "ArrowLeft" : "ArrowRight")) toggle(item, position);
  else elements[to]?.focus();
}

// One arc for all the edges between two rows; a closed folder stands for everything in it.
function arcsBetween(rows) {
  const rowOf = new Int32Array(nodes.length).fill(-1);
  const claim = (item, row) => (item.children ? item.children.forEach((child) => claim(child, row)) : (rowOf[item.id] = row));
  rows.forEach(({ item }, row) => item.open || claim(item, row));
  const [arcs, chosen] = [new Map(), chosenNode()];
  for (const node of nodes) {
    for (const edge of node.operands) {
      const [from, to] = [rowOf[edge.from], rowOf[edge.to]];
      if (from < 0 || to < 0 || from === to) continue;
      const key = from * rows.length + to;
      if (!arcs.has(key)) arcs.set(key, { from, to, routes: new Set(), isChosen: false });
      const arc = arcs.get(key);
      if (edge.communicates) arc.routes.add(edge.route);
      arc.isChosen ||= edge.from === chosen?.id || edge.to === chosen?.id;
    }
  }
  const rank = (arc) => 2 * arc.isChosen + (arc.routes.size > 0);
  return [...arcs.values()].sort((a, b) => rank(a) - rank(b)).slice(-MOST_ARCS);
}

// Rows wrap rather than cut a name, so their places are known only once they are laid out.
function drawArcs() {
  const width = byId("arcs").clientWidth;
  const middles = [...byId("rows").children].map((row) => row.offsetTop + row.offsetHeight / 2);
  const nameAt = (row) => (rowsInView[row].item.children ? rowsInView[row].item.name : shortTitleOf(rowsInView[row].item));
  const arcElement = ({ from, to, routes, isChosen }) => {
    const bend = width - 1.3 * width * (1 - 1 / Math.sqrt(1 + Math.abs(to - from) / 3));
    return svg("path", { d: `M${width} ${middles[from]}C${bend} ${middles[from]} ${bend} ${middles[to]} ${width} ${middles[to]}`,
      class: `${routes.size ? "moves" : ""} ${isChosen ? "chosen" : ""}` },
    svg("title", {}, [`${nameAt(from)} → ${nameAt(to)}`, ...[...routes].slice(0, 8)].join("\n")));
  };
  byId("arcs").replaceChildren(svg("svg", { width, height: byId("rows").offsetHeight, "aria-hidden": true }, arcsBetween(rowsInView).map(arcElement)));
}

function statusOf(found) {
  if (!found) return ["Click a row to unfold it. Arcs are data flow, bars compare time within a folder, and orange is exposed communication."];
  if (groupOf(view.group)) {
    return [`${counted(found.length, "value")} in that row of the table. `, link("leave", { group: "" }, "search", view.search ? "Return to the search" : "Return to the graph")];
  }
  const order = view.communicating ? ", the costliest communication first" : "";
  return [`${counted(found.length, "value")} found${order}${found.length > MOST_MATCHES ? `; these are the first ${MOST_MATCHES}` : ""}`];
}

function matchRows(found) {
  const [shown, onlyCommunication] = [found.slice(0, MOST_MATCHES), view.communicating !== "" && !view.group];
  const longest = longestOf(shown, onlyCommunication ? (node) => node.communication : secondsOf);
  return shown.map((item) => ({ item, depth: 0, longest, isMatch: true, onlyCommunication }));
}

// Scrolls the list alone, and not the page.
function bringChosenRowIntoView() {
  const [row, scroller] = [byId("rows").querySelector(".chosen"), byId("scroller")];
  if (row && (row.offsetTop < scroller.scrollTop || row.offsetTop + row.offsetHeight > scroller.scrollTop + scroller.clientHeight)) {
    scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
  }
}

function draw() {
  const found = matches();
  rowsInView = found ? matchRows(found) : openRows(root, 0, []);
  byId("status").replaceChildren(...statusOf(found));
  byId("rows").replaceChildren(...rowsInView.map(rowElement));
  drawArcs();
  if (chosenNode()) byId("detail").replaceChildren(detailOf(chosenNode(), !found));
}

// Opens a small graph wholly. In a large one, it follows the costliest folders down to the first of many layers.
function openFirstView() {
  const [FEW_VALUES, MANY_LAYERS] = [40, 12];
  if (nodes.length <= FEW_VALUES) {
    for (const node of nodes) for (let folder = node.parent; folder; folder = folder.parent) folder.open = true;
    return;
  }
  const costliest = (items) => items.reduce((a, b) => (secondsOf(b) > secondsOf(a) ? b : a));
  let folder = root.children.find(({ name }) => name.startsWith("forward")) ?? costliest(root.children);
  while (folder.children) {
    folder.open = true;
    folder = folder.children.length > MANY_LAYERS ? folder.children[0] : costliest(folder.children);
    if (folder.children?.every((child) => !child.children) && folder.children.length > MANY_LAYERS) return;
  }
}

