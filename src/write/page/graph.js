// The plan's graph: its nodes and edges, and the folders that their labels sort them into.
const [MOST_CHILDREN, MOST_LOOSE_VALUES] = [120, 6];

function readEdge(edge, to) {
  if (!Array.isArray(edge)) return { from: edge, to };
  const [from, spec, route, communicates] = edge;
  return { from, to, spec: data.strings[spec], route: data.strings[route], communicates };
}

function readNode([name, label, op, shape, spec, shard, source, steps, bytes, compute, communication, ...edges], id) {
  const text = data.strings;
  return {
    id, name, bytes, label: text[label], op: text[op], shape: text[shape], spec: text[spec], source: text[source],
    shard: text[shard], steps: text[steps], compute: compute / 1e9, communication: communication / 1e9, saved: 0, count: 1,
    weight: compute + 1, moment: (compute + 1) * id,
    operands: edges.map((edge) => readEdge(edge, id)), users: [], parent: null,
  };
}

const nodes = data.nodes.map(readNode);
for (const [id, saved] of data.savings) nodes[id].saved += saved / 1e9;
const isEnd = (node) => node.id < data.inputs || node.op === "output";

// JAX labels an op "jit(step)/transpose(jvp(Model))/while/body/closed_call/layers/mlp/dot_general", and XLA
// joins the labels of merged ops with ";". That reads "backward/loop/layers/mlp/dot_general": the pass comes
// first, wherever it stands in the path.
function plainPath(label) {
  if (!label.includes("/")) return label;
  const path = label.split(";")[0].replace(/^p?jit\([^/]*\)\//, "").replace(/(^|\/)while(\/(body|cond))?(?=\/|$)/g, "$1loop").split("/");
  const has = (word) => path.some((part) => part.includes(`${word}(`));
  const isPlumbing = (part, i) => i + 1 < path.length && /\b(jvp|transpose)\(|^(closed_call|checkpoint|remat2?|p?jit)$/.test(part);
  const parts = path.filter((part, i) => !isPlumbing(part, i)).map((part) => (part === "rematted_computation" ? "recomputed" : part));
  return [...(has("transpose") ? ["backward"] : has("jvp") ? ["forward"] : []), ...parts].join("/");
}

const titleOf = (node) => (node.title ??= plainPath(node.label) || node.name);
const shortTitleOf = (node) => (isEnd(node) ? titleOf(node) : titleOf(node).split("/").slice(-2).join("/"));
const exposedOf = (item) => Math.max(item.communication - item.saved, 0);
const secondsOf = (item) => item.compute + exposedOf(item);
const communicates = (node) => node.communication > 0 || node.users.some((edge) => edge.communicates);
for (const node of nodes) for (const edge of node.operands) nodes[edge.from].users.push(edge);

const UNSCOPED = nodes.some((node) => node.label.includes("/")) ? "ops outside any layer" : "ops";
const newFolder = (name) => ({ name, children: [], byName: new Map(), open: false, parent: null });

function folderAt(folder, path) {
  for (const name of path) {
    if (!folder.byName.has(name)) {
      folder.byName.set(name, newFolder(name));
      folder.children.push(folder.byName.get(name));
    }
    folder = folder.byName.get(name);
  }
  return folder;
}

// A loop's own results stand in its folder.
function scopeOf(label) {
  const path = plainPath(label).split("/");
  const scope = path.at(-1) === "loop" ? path : path.slice(0, -1);
  return scope.length ? scope : [UNSCOPED];
}

// JAX labels an argument or a result "params['layers']['3']['kernel']".
const treePathOf = (label) => label.split(/[[\]'".]+/).filter(Boolean).slice(0, -1);

function sortIntoFolders() {
  const root = newFolder("");
  const scopes = new Map();
  let current = null;
  for (const node of nodes) {
    const end = node.id < data.inputs ? "arguments" : node.op === "output" ? "results" : null;
    // Ops that a compiler adds have no scope, and stay with their neighbours.
    if (!end && node.label.includes("/")) {
      if (!scopes.has(node.label)) scopes.set(node.label, folderAt(root, scopeOf(node.label)));
      current = scopes.get(node.label);
    }
    const folder = end ? folderAt(root, [end, ...treePathOf(node.label)])
      : current || folderAt(root, [UNSCOPED, ...node.name.split("/").slice(0, -1)]);
    folder.children.push(node);
  }
  return root;
}

function bundle(children) {
  while (children.length > MOST_CHILDREN) {
    const bundles = [];
    for (let i = 0; i < children.length; i += 100) {
      const part = children.slice(i, i + 100);
      const [first, last] = [part[0].first ?? part[0].name, part.at(-1).last ?? part.at(-1).name];
      bundles.push({ ...newFolder(`${first} … ${last}`), children: part, first, last });
    }
    children = bundles;
  }
  return children;
}

// A folder's own values would bury its subfolders.
function gatherLooseValues(folder) {
  const [folders, values] = [true, false].map((isFolder) => folder.children.filter((child) => !!child.children === isFolder));
  if (folders.length && values.length > MOST_LOOSE_VALUES) folder.children = [...folders, { ...newFolder("(its own ops)"), children: values }];
}

// Joins a folder with its only subfolder, adds up counts and times, and sorts by when most of the work is done.
function tidy(folder) {
  while (folder.name && folder.children.length === 1 && folder.children[0].children) {
    folder.name += `/${folder.children[0].name}`;
    folder.children = folder.children[0].children;
  }
  gatherLooseValues(folder);
  if (folder.children.every((child) => /^\d+$/.test(child.name))) folder.children.sort((a, b) => a.name - b.name);
  folder.children = bundle(folder.children);
  folder.count = folder.compute = folder.communication = folder.saved = folder.weight = folder.moment = 0;
  for (const child of folder.children) {
    child.parent = folder;
    if (child.children) tidy(child);
    for (const key of ["count", "compute", "communication", "saved", "weight", "moment"]) folder[key] += child[key];
  }
  if (folder.name === "" || folder.compute) folder.children.sort((a, b) => a.moment / a.weight - b.moment / b.weight);
  return folder;
}

const root = tidy(sortIntoFolders());

