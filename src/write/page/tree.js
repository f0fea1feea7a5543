// The folded graph: a row for each folder or value that is in view, arcs for the edges, and the chosen value.
const [ROW_HEIGHT, ARCS_WIDTH, MOST_ARCS, MOST_MATCHES, MOST_EDGES_LISTED] = [22, 90, 2500, 300, 40];
let chosen = null;

const secondsOf = (item) => item.compute + item.communication;
const longestOf = (items) => Math.max(0, ...items.map(secondsOf)) || 1;
const communicates = (node) => node.steps !== "" || node.users.some((edge) => edge.communicates);
const withoutFigures = (route) => route.replace(/ \(.*?\)/g, "");

function openRows(folder, depth, rows) {
  const longest = longestOf(folder.children);
  for (const item of folder.children) {
    rows.push({ item, depth, longest });
    if (item.open) openRows(item, depth + 1, rows);
  }
  return rows;
}

// Every word must be found, in any field. Null if nothing is asked for.
function matches() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const onlyCommunicating = byId("communicating").checked;
  if (!words.length && !onlyCommunicating) return null;
  return nodes.filter((node) => {
    node.text ??= [node.name, node.label, node.op, node.shape, node.spec, node.source, node.steps,
      ...node.users.map((edge) => edge.route ?? "")].join(" ").toLowerCase();
    return words.every((word) => node.text.includes(word)) && (!onlyCommunicating || communicates(node));
  });
}

function timeCells(item, longest) {
  const part = (seconds, colour) => html("span", { style: `width:${(100 * seconds) / longest}%;background:var(${colour})` });
  const title = `compute ${secondsText(item.compute)}, communication ${secondsText(item.communication)}`;
  return [html("span", { class: "time" }, secondsOf(item) ? secondsText(secondsOf(item)) : ""),
    html("span", { class: "bar", title }, part(item.compute, "--compute"), part(item.communication, "--moves"))];
}

function valueCells(node, isMatch) {
  const routes = new Set([node.steps, ...node.users.map((edge) => edge.communicates && edge.route)].filter(Boolean));
  const name = node.label && node.id < data.inputs ? node.label : node.name;
  return [node.shape && tileIcon(node.spec), html("span", { class: "name" }, name), html("span", { class: "spec" }, node.spec),
    html("span", { class: "about" }, `${node.shape} ${isMatch && name !== node.label && node.label ? node.label : node.op}`),
    html("span", { class: "moves" }, [...routes].map(withoutFigures).join("; "))];
}

function rowElement({ item, depth, longest, isMatch }, position) {
  const act = () => {
    if (item.children) item.open = !item.open;
    else chosen = item;
    draw();
    byId("rows").children[position].focus({ preventScroll: true });
  };
  const row = html("button", { class: item.children ? "row folder" : item === chosen ? "row value chosen" : "row value",
    style: `padding-left:${4 + 16 * depth}px`, title: item.label || item.name, click: act });
  if (item.children) row.setAttribute("aria-expanded", item.open);
  const cells = !item.children ? valueCells(item, isMatch) : [
    html("span", { class: "name" }, `${item.open ? "▾" : "▸"} ${/^\d+$/.test(item.name) ? `${item.parent.name}/` : ""}${item.name}`),
    html("span", { class: "about" }, counted(item.count, "value"))];
  return fill(row, {}, [cells, timeCells(item, longest)]);
}

// One arc for all the edges between two rows; a closed folder stands for everything in it.
function arcsBetween(rows) {
  const rowOf = new Int32Array(nodes.length).fill(-1);
  const claim = (item, row) => (item.children ? item.children.forEach((child) => claim(child, row)) : (rowOf[item.id] = row));
  rows.forEach(({ item }, row) => item.open || claim(item, row));
  const arcs = new Map();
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

function arcElement({ from, to, routes, isChosen }, rows) {
  const [top, bottom] = [from, to].map((row) => (row + 0.5) * ROW_HEIGHT);
  const bend = ARCS_WIDTH - 1.3 * ARCS_WIDTH * (1 - 1 / Math.sqrt(1 + Math.abs(to - from) / 3));
  const title = [`${rows[from].item.name} → ${rows[to].item.name}`, ...[...routes].slice(0, 8)].join("\n");
  return svg("path", { d: `M${ARCS_WIDTH} ${top}C${bend} ${top} ${bend} ${bottom} ${ARCS_WIDTH} ${bottom}`,
    class: `${routes.size ? "moves" : ""} ${isChosen ? "chosen" : ""}` }, svg("title", {}, title));
}

function edgeList(title, edges, otherEnd) {
  const entry = (edge) => {
    const other = nodes[otherEnd(edge)];
    return html("div", { class: "code" }, html("button", { class: "link", click: () => reveal(other) }, other.name),
      ` ${other.op} ${other.spec}`, edge.route && html("div", { class: "route" }, `to ${edge.spec}: ${edge.route}`));
  };
  const rest = edges.length - MOST_EDGES_LISTED;
  return edges.length ? [html("h3", {}, title), ...edges.slice(0, MOST_EDGES_LISTED).map(entry),
    rest > 0 && html("p", { class: "note" }, `and ${rest} more`)] : [];
}

function detailOf(node) {
  return html("div", {}, html("h2", {}, node.name), html("p", { class: "note" }, `${node.label} ${node.source}`),
    html("p", { class: "code" }, `${node.shape} ${node.op}`, node.spec && `, spec ${node.spec}`),
    node.steps && html("p", { class: "code route" }, `finished by ${node.steps}`),
    node.shape ? tilePictures(node) : [],
    edgeList("Reads", node.operands, (edge) => edge.from), edgeList("Read by", node.users, (edge) => edge.to));
}

function statusOf(found) {
  if (!found) {
    return "Click a row to unfold it. Arcs are data flow, bars compare time within a folder, and orange is communication.";
  }
  return `${counted(found.length, "value")} found${found.length > MOST_MATCHES ? `; these are the first ${MOST_MATCHES}` : ""}`;
}

function draw() {
  const found = matches();
  const shown = found?.slice(0, MOST_MATCHES);
  const rows = shown?.map((item) => ({ item, depth: 0, longest: longestOf(shown), isMatch: true })) ?? openRows(root, 0, []);
  byId("status").textContent = statusOf(found);
  byId("rows").replaceChildren(...rows.map(rowElement));
  byId("arcs").replaceChildren(svg("svg", { width: ARCS_WIDTH, height: rows.length * ROW_HEIGHT },
    arcsBetween(rows).map((arc) => arcElement(arc, rows))));
  if (chosen) byId("detail").replaceChildren(detailOf(chosen));
}

function reveal(node) {
  chosen = node;
  byId("search").value = "";
  byId("communicating").checked = false;
  for (let folder = node.parent; folder; folder = folder.parent) folder.open = true;
  draw();
  byId("rows").querySelector(".chosen").scrollIntoView({ block: "nearest" });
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

