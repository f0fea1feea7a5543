// What the reader has asked to see. It is kept in the address, so that Back, reload and a copied link work.
const view = { search: "", communicating: "", group: "", node: "" };
const chosenNode = () => nodes[view.node === "" ? firstChoice : Number(view.node)];
let firstChoice = 0;

const addressOf = (changes) => `#${new URLSearchParams(Object.entries({ ...view, ...changes }).filter(([, value]) => value !== ""))}`;
const keyed = (key) => [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === key);

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key of Object.keys(view)) view[key] = given.get(key) ?? "";
  if (!nodes[view.node]) view.node = "";
  byId("search").value = view.search;
  byId("communicating").checked = view.communicating !== "";
  if (view.node !== "") for (let folder = chosenNode().parent; folder; folder = folder.parent) folder.open = true;
  draw();
  if (view.node !== "") bringChosenRowIntoView();
}

// Each entry of the history remembers what had the focus when the reader left it.
function go(changes, focusKey, fromKey = document.activeElement.dataset.key) {
  history.replaceState({ focus: fromKey }, "");
  history.pushState({ focus: focusKey }, "", addressOf(changes));
  readAddress();
  keyed(focusKey)?.focus();
}

// A search is one step of the history, however many keys it took.
function refine(changes) {
  const focus = document.activeElement.dataset.key;
  history[history.state?.refining ? "replaceState" : "pushState"]({ focus, refining: true }, "", addressOf({ group: "", ...changes }));
  readAddress();
}

function link(key, changes, focusKey, ...children) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes, focusKey, key);
  };
  return html("a", { class: "link", href: addressOf(changes), "data-key": key, click }, ...children);
}

const nodeLink = (key, node, text) => link(key, { node: node.id }, "detail", text);

addEventListener("popstate", (event) => {
  readAddress();
  keyed(event.state?.focus)?.focus();
});
