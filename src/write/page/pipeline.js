// A pipeline's schedule: a row for each stage, and a bar for each call of one of its functions.
const PASSES = { prepare: PALETTE[7], forward: PALETTE[0], backward: PALETTE[2], weights: PALETTE[5], update: PALETTE[4] };

function scheduleChart(width) {
  const { rows, functions, seconds } = data.pipeline;
  const [left, bottom] = [34, 18];
  const pitch = Math.max(Math.min(22, Math.floor(480 / rows.length)), 4);
  const height = rows.length * pitch + bottom;
  const x = (time) => left + ((width - left) * time) / (seconds || 1);
  const box = (stage, [, , start, end]) => `M${x(start).toFixed(2)} ${stage * pitch + 1}h${Math.max((x(end) - x(start)) * 0.97, 0.2).toFixed(2)}v${pitch - 2}H${x(start).toFixed(2)}Z`;
  const tasks = rows.flatMap((row, stage) => row.map((task) => ({ stage, task, ...functions[task[0]] })));
  // One path for each pass, as there may be a hundred thousand calls. Every other chunk of a stage is paler.
  const isPale = ({ chunk = 0 }) => Math.floor(chunk / rows.length) % 2 === 1;
  const bars = Object.entries(PASSES).flatMap(([pass, colour]) => [false, true].map((pale) =>
    svg("path", { fill: colour, "fill-opacity": pale ? 0.55 : 1,
      d: tasks.filter((each) => each.pass === pass && isPale(each) === pale).map(({ stage, task }) => box(stage, task)).join("") })));
  const numbers = tasks.filter(({ chunk, task }) => chunk !== undefined && pitch >= 14 && x(task[3]) - x(task[2]) >= 8 * `${task[1]}`.length + 4)
    .map(({ stage, task }) => svg("text", { x: x((task[2] + task[3]) / 2), y: (stage + 0.5) * pitch + 4, "text-anchor": "middle", style: "fill:#fff" }, `${task[1]}`));
  const labels = rows.map((_, stage) => stage % Math.ceil(14 / pitch) === 0 &&
    svg("text", { x: left - 6, y: (stage + 0.5) * pitch + 4, "text-anchor": "end" }, `${stage}`));
  const times = ticks(0, seconds).filter((time) => x(time) < width - 40).map((time) => svg("text", { x: x(time), y: height - 4 }, secondsText(time)));
  const cursor = svg("path", { class: "cursor", fill: "none" });
  const words = fill(caption(), {}, ["A row is a stage, a bar is one call, and the gaps are transfers and the bubble. Point at a bar or use the arrow keys."]);
  const show = (index) => {
    const { stage, task, pass, chunk } = tasks[index];
    cursor.setAttribute("d", box(stage, task));
    const subject = chunk === undefined ? "" : ` of chunk ${chunk}, micro-batch ${task[1]}`;
    words.textContent = `Stage ${stage}, ${pass}${subject}: ${secondsText(task[3] - task[2])}, from ${secondsText(task[2])}`;
  };
  const partAt = (across, down) => {
    const stage = Math.min(Math.max(Math.floor(down / pitch), 0), rows.length - 1);
    const before = rows.slice(0, stage).reduce((sum, row) => sum + row.length, 0);
    return before + Math.max(rows[stage].findLastIndex((task) => x(task[2]) <= across), 0);
  };
  const chart = svg("svg", { class: "chart", width, height, "data-key": "schedule" }, bars, numbers, labels, times, cursor);
  return [withCursor(chart, { label: "The schedule", count: tasks.length, columns: rows[0].length, partAt, show }), words];
}

if (data.pipeline) {
  const { title, functions, stages, shown } = data.pipeline;
  const chart = html("div", { id: "schedule" });
  const passes = Object.entries(PASSES).filter(([pass]) => functions.some((each) => each.pass === pass));
  section(title, chart, legend(passes.map(([pass, colour]) => [colour, pass])), table(stages),
    html("p", { class: "note" }, `The memory above, and all that follows, are those of stage ${shown}, which has the highest peak.`));
  responsive(chart, scheduleChart);
}
