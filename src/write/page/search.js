// Finds the values that the view asks for.
const LONGEST_RANGE = 10000;

// The tables' patterns: {0..7} and {q,k} as in a shell, and * or ... for anything. Null if it is none.
function patternOf(word) {
  let depth = 0;
  const source = word.replace(/\{(\d+)\.\.(\d+)\}|\*+|\.\.\.|[^\w]/g, (token, low, high) => {
    if (low) return `(?:${Array.from({ length: Math.min(high - low + 1, LONGEST_RANGE) }, (_, i) => Number(low) + i).join("|")})`;
    if (token[0] === "*" || token === "...") return "\\S*";
    if (token === "{") return depth++, "(?:";
    if (depth && token === "}") return depth--, ")";
    return depth && token === "," ? "|" : `\\${token}`;
  });
  return depth ? null : new RegExp(source.replace(/^\\S\*/, ""));
}

function textOf(node) {
  node.text ??= [node.name, node.label, titleOf(node), node.op, node.shape, node.spec, node.source, node.steps,
    ...node.users.map((edge) => edge.route ?? "")].join(" ").toLowerCase();
  return node.text;
}

// A word is a pattern only if it is nowhere as it stands, since specs have stars too.
function nodesWith(word, among) {
  const literal = among.filter((node) => textOf(node).includes(word));
  const pattern = !literal.length && /[{*]|\.\.\./.test(word) && patternOf(word);
  return pattern ? among.filter((node) => pattern.test(textOf(node))) : literal;
}

// "collectives.3" is a row of that table.
function groupOf(name) {
  const [tableName, row] = name.split(".");
  const ids = data[`${tableName}_nodes`]?.[row];
  return Array.isArray(ids) ? [...new Set(ids)].map((id) => nodes[id]) : null;
}

// Every word must be found, in any field. Null if nothing is asked for.
function matches() {
  const words = view.search.toLowerCase().replace(/ and others|(?<=\.\.\.):.*/, "").split(/\s+/).filter(Boolean);
  const group = groupOf(view.group);
  if (group || (!words.length && !view.communicating)) return group;
  const found = words.reduce((among, word) => nodesWith(word, among), nodes);
  return view.communicating ? found.filter(communicates).sort((a, b) => b.communication - a.communication) : found;
}
