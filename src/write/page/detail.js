// The chosen value: its tiles, and what it reads and is read by.
const MOST_EDGES_LISTED = 40;

const timesText = (item) => `Compute ${secondsText(item.compute)}, communication ${secondsText(item.communication)}` +
  (item.saved ? `, of which ${secondsText(exposedOf(item))} adds to the step` : "");

function edgeList(title, edges, otherEnd) {
  const entry = (edge, i) => {
    const other = nodes[otherEnd(edge)];
    return html("div", { class: "code" }, nodeLink(`${title} ${i}`, other, shortTitleOf(other)),
      ` ${other.op} ${other.spec}`, edge.route && html("div", { class: "route" }, `to ${edge.spec}: ${edge.route}`));
  };
  const rest = edges.length - MOST_EDGES_LISTED;
  return edges.length ? [html("h3", {}, title), ...edges.slice(0, MOST_EDGES_LISTED).map(entry),
    rest > 0 && html("p", { class: "note" }, `and ${rest} more`)] : [];
}

function detailOf(node, isInTree) {
  const wholeTree = { search: "", communicating: "", group: "", node: node.id };
  return html("div", {}, html("h2", { tabindex: -1, "data-key": "detail" }, shortTitleOf(node)),
    html("p", { class: "note" }, [node.label, node.label && `named ${node.name}`, node.source].filter(Boolean).join(", ")),
    html("p", { class: "code" }, `${node.shape} ${node.op}`, node.spec && `, spec ${node.spec}`),
    node.compute + node.communication > 0 && html("p", {}, timesText(node)),
    node.steps && html("p", { class: "code route" }, `finished by ${node.steps}`),
    html("div", { class: "edges" }, edgeList("Reads", node.operands, (edge) => edge.from), edgeList("Read by", node.users, (edge) => edge.to)),
    node.shape ? tilePictures(node) : [],
    html("p", {}, link("to tree", wholeTree, `value ${node.id}`, isInTree ? "Go to its row" : "Show it in the whole graph")));
}
