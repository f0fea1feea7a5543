// Pictures of how a spec cuts an array into tiles, and of which device holds which.
const [MOST_TILES_DRAWN, FEW_TILES, MOST_TILES_LISTED, MOST_DEVICES_LISTED] = [4096, 16, 64, 16];

const product = (numbers) => numbers.reduce((a, b) => a * b, 1);
const sizeOf = (axes) => product(axes.map((axis) => data.mesh[axis].size));
const tileColour = (tile, tiles) => `hsl(${215 + (tile * 330) / tiles}, 65%, ${tile % 2 ? 68 : 78}%)`;

// "[x*y,-]" as a list of axis numbers for each dimension.
function axesOf(spec) {
  const dimensions = spec.slice(1, spec.indexOf("]")).split(",").filter(Boolean);
  const numberOf = (name) => data.mesh.findIndex((axis) => axis.name === name);
  return dimensions.map((names) => names.split("*").map(numberOf).filter((axis) => axis >= 0));
}

// The last dimension that is split runs across, unless that is the first; the others run down.
function tiling(spec) {
  const axes = axesOf(spec);
  const split = axes.map((_, dimension) => dimension).filter((dimension) => axes[dimension].length);
  const across = split.at(-1) > 0 ? split.slice(-1) : [];
  const down = split.filter((dimension) => !across.includes(dimension));
  const tilesAlong = (dimensions) => sizeOf(dimensions.flatMap((dimension) => axes[dimension]));
  return { axes, down, across, rows: tilesAlong(down), columns: tilesAlong(across) };
}

function cells(rows, columns, width, height, describe) {
  const [w, h] = [width / columns, height / rows];
  return Array.from({ length: Math.min(rows * columns, MOST_TILES_DRAWN) }, (_, i) => {
    const [x, y] = [(i % columns) * w, Math.floor(i / columns) * h];
    const { colour, text } = describe(i);
    const stroke = { stroke: "var(--card)", "stroke-width": Math.min(w, h) > 3 ? 1 : 0 };
    const number = { class: "tile", x: x + w / 2, y: y + h / 2 + 4, "text-anchor": "middle" };
    return svg("g", {}, svg("rect", { x, y, width: w, height: h, fill: colour, ...stroke }),
      text && w > 7 * text.length && h > 11 && svg("text", number, text));
  });
}

function tileIcon(spec) {
  const tiles = tiling(spec);
  const [rows, columns] = [Math.min(tiles.rows, 4), Math.min(tiles.columns, 4)];
  const colour = (i) => (rows * columns > 1 ? tileColour(i, rows * columns) : "var(--line)");
  return svg("svg", { width: 16, height: 16 }, cells(rows, columns, 16, 16, (i) => ({ colour: colour(i) })));
}

function picture(title, downText, acrossText, rows, columns, describe, words) {
  const [margin, side] = [16, 150];
  const [w, h] = [side / columns, side / rows];
  const cursor = svg("rect", { class: "cursor", width: w, height: h, visibility: "hidden" });
  const drawing = svg("svg", { width: side + margin, height: side + margin },
    svg("text", { x: margin + side / 2, y: 11, "text-anchor": "middle" }, acrossText),
    svg("text", { transform: `translate(11 ${margin + side / 2}) rotate(-90)`, "text-anchor": "middle" }, downText),
    svg("g", { transform: `translate(${margin} ${margin})` }, cells(rows, columns, side, side, describe), cursor));
  const show = (i) => {
    fill(cursor, { x: (i % columns) * w, y: Math.floor(i / columns) * h, visibility: "visible" }, []);
    words.textContent = describe(i).words();
  };
  const cellAt = (place, size, count) => Math.min(Math.max(Math.floor((place - margin) / size), 0), count - 1);
  const partAt = (x, y) => cellAt(y, h, rows) * columns + cellAt(x, w, columns);
  return html("div", {}, html("h3", {}, title), withCursor(drawing, { label: title, count: rows * columns, columns, partAt, show }));
}

const sizesOf = (shape) => shape.match(/\[(.*?)\]/)[1].split(",").filter(Boolean).map(Number);

// "[0:512, 256:512]". The last tiles of an uneven split are short or empty.
function rangeText(node, axes, tile) {
  const [whole, shard] = [sizesOf(node.shape), sizesOf(node.shard)];
  return `[${whole.map((size, dimension) => {
    const index = Math.floor(tile / sizeOf(axes.slice(dimension + 1).flat())) % sizeOf(axes[dimension]);
    return [index, index + 1].map((end) => Math.min(end * shard[dimension], size)).join(":");
  }).join(", ")}]`;
}

function tileOfDevice(device, axes) {
  const coordinate = (axis) =>
    Math.floor(device / product(data.mesh.slice(axis + 1).map(({ size }) => size))) % data.mesh[axis].size;
  return axes.flat().reduce((tile, axis) => tile * data.mesh[axis].size + coordinate(axis), 0);
}

function tilePictures(node) {
  const { axes, down, across, rows, columns } = tiling(node.spec);
  const tiles = rows * columns;
  const names = (numbers) => numbers.map((axis) => data.mesh[axis].name).join("*");
  const along = (dimensions) => dimensions.map((d) => `dim ${d} over ${names(axes[d])}`).join(", ");
  const all = data.mesh.map((_, axis) => axis);
  const [major, minor] = [all.slice(0, all.length >> 1), all.slice(all.length >> 1)];
  const meshSide = (numbers) => numbers.map((axis) => `${data.mesh[axis].name}=${data.mesh[axis].size}`).join(", ");
  // A small array fills only some of a grid's cores, which these pictures would not show.
  if (data.is_grid) return [html("p", {}, `Each shard is ${node.shard} (${bytesText(node.bytes)} of L1)`)];
  const deviceNumber = (device) => data.device_ids[device] ?? device;
  const holders = Array.from({ length: tiles }, () => []);
  for (let device = 0; device < sizeOf(all); device++) holders[tileOfDevice(device, axes)].push(deviceNumber(device));
  const devicesText = (tile) => holders[tile].slice(0, MOST_DEVICES_LISTED).join(", ") +
    (holders[tile].length > MOST_DEVICES_LISTED ? ` and ${holders[tile].length - MOST_DEVICES_LISTED} more` : "");
  const ofTile = (tile) => ({ colour: tileColour(tile, tiles), text: String(tile),
    words: () => `tile ${tile} is ${rangeText(node, axes, tile)}, on device${holders[tile].length > 1 ? "s" : ""} ${devicesText(tile)}` });
  const ofDevice = (device) => {
    const tile = tileOfDevice(device, axes);
    return { ...ofTile(tile), words: () => `device ${deviceNumber(device)} holds tile ${tile}, ${rangeText(node, axes, tile)}` };
  };
  const listed = holders.slice(0, MOST_TILES_LISTED).map((_, tile) => [String(tile), rangeText(node, axes, tile), devicesText(tile)]);
  const words = caption();
  return [
    html("h3", {}, `${counted(tiles, "tile")} of ${node.shard} (${bytesText(node.bytes)}), `,
      tiles === 1 ? "whole on every device" : `each on ${counted(sizeOf(all) / tiles, "device")}`),
    html("div", { class: "pictures" },
      picture("The array's tiles", along(down), along(across), rows, columns, ofTile, words),
      picture("The tile on each device", meshSide(major), meshSide(minor), sizeOf(major), sizeOf(minor), ofDevice, words)),
    words, html("details", tiles <= FEW_TILES ? { open: "" } : {}, html("summary", {}, "Ranges and devices"),
      fill(table({ alignment: "rll", rows: [["tile", "range", "devices"], ...listed] }), { class: "tiles code" }, []),
      tiles > MOST_TILES_LISTED && html("p", { class: "note" }, "The arrow keys reach the other tiles in the pictures.")),
  ];
}
