/**
 * @typedef {{ rank_id: number, name: string, type: number, start_us: number, end_us: number }} Pass
 * @typedef {{ sender: number, receiver: number, sent_us: number, received_us: number }} PassedMessage
 */

/** A lane for each rank, a box for each pass, and an arrow from each send's start to its receive's end. */
function pipelineView() {
  const { pipeline } = packedRuns.evidence;
  const passes = /** @type {Pass[]} */ (pipeline ? unpackRows(pipeline.passes) : []);
  if (passes.length === 0) return [];
  const ranks = [...new Set(passes.map((pass) => pass.rank_id))].sort(d3.ascending);
  const [width, laneHeight, boxHeight, left, bottom] = [sectionWidth(), 40, 22, 64, 24];
  const x = d3.scaleLinear().domain([0, d3.max(passes, (pass) => pass.end_us) ?? 1]).range([left, width - 24]).clamp(true);
  const topOf = (/** @type {number} */ rank) => ranks.indexOf(rank) * laneHeight + 4;
  const svg = d3.create("svg").attr("id", "pipeline-chart").attr("width", width).attr("height", ranks.length * laneHeight + bottom)
    .attr("role", "img").attr("aria-label", "Forward and backward passes on each rank");
  svg.append("marker").attr("id", "pair-arrow").attr("viewBox", "0 0 10 10").attr("refX", 10).attr("refY", 5).attr("markerWidth", 5)
    .attr("markerHeight", 5).attr("orient", "auto").append("path").attr("d", "M0,0L10,5L0,10z").attr("fill", "var(--faint)");
  svg.append("g").attr("transform", `translate(0,${ranks.length * laneHeight})`).call(d3.axisBottom(x).ticks(width / 120).tickFormat((time) => formatTime(Number(time))));
  for (const rank of ranks) svg.append("text").attr("y", topOf(rank) + 15).text(`rank ${rank}`);
  for (const { rank_id: rank, name, type, start_us: start, end_us: end } of passes) {
    const boxWidth = Math.max(1, x(end) - x(start) - 1);
    const box = svg.append("g").attr("class", "pass").attr("transform", `translate(${x(start)},${topOf(rank)})`);
    box.append("title").text(`${name} on rank ${rank}: ${formatTime(end - start)}`);
    box.append("rect").attr("width", boxWidth).attr("height", boxHeight).attr("fill", seriesColours[type % seriesColours.length]);
    if (boxWidth > 8 * name.length) box.append("text").attr("x", 3).attr("y", 15).text(name);
  }
  for (const { sender, receiver, sent_us: sent, received_us: received } of /** @type {PassedMessage[]} */ (unpackRows(pipeline.pairs))) {
    if (!ranks.includes(sender) || !ranks.includes(receiver)) continue;
    const [from, to] = sender < receiver ? [boxHeight, 0] : [0, boxHeight];
    svg.append("path").attr("class", "wait").attr("marker-end", "url(#pair-arrow)").attr("d", `M${x(sent)},${topOf(sender) + from}L${x(received)},${topOf(receiver) + to}`);
  }
  return [
    element("h2", {}, "The pipeline's schedule"),
    note("The last step, on up to 32 ranks; in a larger job, one rank of each stage. FP is a forward pass and BP a backward one. An arrow runs from a send to its receive."),
    element("div", { class: "plot" }, svg.node()),
  ];
}
