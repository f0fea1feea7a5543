// The step on its two queues. A bar's height is the share of its slice for which the queue is busy.
const slices = data.timeline.map(([compute, hidden, exposed, work, collective, steps]) =>
  ({ compute: compute / 1e9, hidden: hidden / 1e9, exposed: exposed / 1e9, work: nodes[work], collective: nodes[collective], steps }));
const overSlices = (key) => slices.reduce((sum, slice) => sum + slice[key], 0);
const timelineSeconds = overSlices("compute") + overSlices("exposed");
const QUEUE_COLOURS = { compute: "var(--compute)", hidden: "var(--good)", exposed: "var(--moves)" };

function describeSlice({ work, collective, steps, hidden, exposed }, index) {
  const state = !exposed ? "hidden" : !hidden ? "exposed" : "partly exposed";
  return `At ${secondsText((index * timelineSeconds) / slices.length)}: ${work ? titleOf(work) : "compute waits"}` +
    (collective ? `; ${steps} of ${titleOf(collective)}, ${state}` : "");
}

function timelineChart(width) {
  const [lane, computeFloor, movesFloor, height] = [30, 46, 96, 114];
  const x = (index) => (width * index) / slices.length;
  const area = (key, floor, seconds) => svg("path", { class: key, fill: QUEUE_COLOURS[key],
    d: `M0 ${floor}${slices.map((slice, i) => `V${(floor - (lane * seconds(slice) * slices.length) / timelineSeconds).toFixed(2)}H${x(i + 1)}`).join("")}V${floor}Z` });
  const marks = ticks(0, timelineSeconds).map((time) => [time, (width * time) / timelineSeconds]).filter(([, at]) => at < width - 50);
  const cursor = svg("path", { class: "cursor" });
  const words = fill(caption(), {}, ["A loop's body is drawn once, as long as all its trips. Point at the chart or use the arrow keys; click or Enter finds the op."]);
  const chart = svg("svg", { class: "chart", width, height, "data-key": "timeline" },
    [["compute", computeFloor], ["communication", movesFloor]].flatMap(([name, floor]) =>
      [svg("text", { x: 0, y: floor - lane - 4 }, name), svg("rect", { x: 0, y: floor - lane, width, height: lane, fill: "var(--page)" })]),
    area("compute", computeFloor, (slice) => slice.compute), area("hidden", movesFloor, (slice) => slice.hidden + slice.exposed),
    area("exposed", movesFloor, (slice) => slice.exposed),
    marks.map(([time, at]) => svg("text", { x: at, y: height - 3 }, secondsText(time))), cursor);
  const show = (index) => {
    cursor.setAttribute("d", `M${x(index + 0.5)} ${computeFloor - lane}V${movesFloor}`);
    words.textContent = describeSlice(slices[index], index);
  };
  const act = (index) => {
    const { work, collective, compute, exposed } = slices[index];
    const node = exposed > compute ? collective : work;
    if (node) go({ node: node.id }, "detail", "timeline");
  };
  return [withCursor(chart, { label: "The two queues", count: slices.length, show, act, partAt: (across) => Math.floor((across * slices.length) / width) }), words];
}

if (timelineSeconds > 0) {
  const chart = html("div", { id: "timeline" });
  const slowdown = data.pipeline ? 0 : overSlices("compute") - data.cost.compute_seconds;
  const slows = slowdown > 1e-4 * timelineSeconds ? `, but slows compute by ${secondsText(slowdown)}` : "";
  const notes = { compute: "", hidden: slows, exposed: ", with compute waiting" };
  const parts = Object.keys(notes).filter(overSlices).map((key) => [QUEUE_COLOURS[key], `${key} ${secondsText(overSlices(key))}${notes[key]}`]);
  section(`Compute and communication over time${data.pipeline ? `, on stage ${data.pipeline.shown} without its waits` : ""}`,
    fill(legend(parts), { id: "queues" }, []), chart);
  responsive(chart, timelineChart);
}
