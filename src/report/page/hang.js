/**
 * @typedef {{ cause: string, evidence: string, advice: string, doubt: string | null }} Hang
 * @typedef {{ role: string, count: number, ranks: string, call: string, location: string | null,
 *   waits_for_states: number[] }} RankState
 * @typedef {{ no_hang: string | null, states: RankState[],
 *   late_ranks: { rank: number, calls: number, late_calls: number, late_us: number }[] }} Dumps
 */

/**
 * The states in rows: the culprits first, then those that wait for them, and so on.
 * @param {RankState[]} states
 */
function rowsOfStates(states) {
  const rows = [];
  let left = d3.range(states.length);
  let row = left.filter((index) => states[index].role === "culprit");
  while (left.length) {
    // Those that wait for a rank without a dump have no state to point at.
    const placed = new Set(row.length ? row : left);
    rows.push([...placed]);
    left = left.filter((index) => !placed.has(index));
    row = left.filter((index) => states[index].waits_for_states.some((other) => placed.has(other)));
  }
  return rows;
}

/** A box for each state, and an arrow to each state that it waits for. @param {RankState[]} states */
function waitGraphView(states) {
  const [width, height, gapX, gapY] = [300, 84, 24, 44];
  const rows = rowsOfStates(states);
  const corners = new Map(rows.flatMap((row, line) => row.map((index, column) => [index, [column * (width + gapX) + 2, line * (height + gapY) + 2]])));
  const cornerOf = (/** @type {number} */ index) => corners.get(index) ?? [0, 0];
  const svg = d3.create("svg").attr("id", "wait-graph").attr("role", "img").attr("aria-label", "Who waits for whom")
    .attr("width", (d3.max(rows, (row) => row.length) ?? 1) * (width + gapX) + gapX).attr("height", rows.length * (height + gapY));
  svg.append("marker").attr("id", "arrow").attr("viewBox", "0 0 10 10").attr("refX", 10).attr("refY", 5).attr("markerWidth", 7)
    .attr("markerHeight", 7).attr("orient", "auto").append("path").attr("d", "M0,0L10,5L0,10z").attr("fill", "var(--faint)");
  states.forEach((own, index) => {
    const [x, y] = cornerOf(index);
    for (const other of own.waits_for_states.filter((each) => each !== index && corners.has(each))) {
      const [toX, toY] = cornerOf(other);
      const path = toY < y ? `M${x + width / 2},${y}C${x + width / 2},${y - gapY / 2} ${toX + width / 2},${toY + height + gapY / 2} ${toX + width / 2},${toY + height}`
        : `M${x + width - 30},${y + height}C${x + width - 30},${y + height + gapY} ${toX + width + gapX},${toY + height / 2} ${toX + width},${toY + height / 2}`;
      svg.append("path").attr("class", "wait").attr("d", path).attr("marker-end", "url(#arrow)");
    }
  });
  states.forEach((own, index) => {
    const [x, y] = cornerOf(index);
    const lines = [`${own.count === 1 ? "rank" : `${formatCount(own.count)} ranks:`} ${own.ranks}`, own.call, own.location?.replace(/^.*\//, "") ?? ""];
    const box = svg.append("g").attr("class", `state ${own.role}`).attr("transform", `translate(${x},${y})`);
    box.append("title").text([lines[0].slice(0, 500), own.call, own.location ?? ""].join("\n"));
    box.append("rect").attr("width", width).attr("height", height).attr("rx", 6);
    box.selectAll("text").data(lines).join("text").attr("x", 10).attr("y", (_, line) => 24 + 22 * line)
      .text((line) => (line.length > 42 ? `${line.slice(0, 41)}…` : line));
  });
  return svg.node();
}

function hangView() {
  const { hangs, dumps } = run.summary;
  if (!hangs || !dumps) return [];
  const mostStates = 60;
  if (!hangs.length) {
    return [element("h1", {}, "No hang"), element("p", {}, dumps.no_hang), ...dumps.late_ranks.slice(0, mostStates).map((late) => element("p", {},
      `Rank ${late.rank} enqueued ${late.late_calls} of ${late.calls} collectives late, by ${formatTime(late.late_us)} on average.`))];
  }
  return [
    element("h1", {}, "The job hung"),
    ...hangs.slice(0, mostStates).map((hang) => element("div", { class: "finding" }, element("b", {}, causeTitle(hang.cause)),
      element("span", {}, hang.evidence, hang.doubt && ` In doubt: ${hang.doubt}`, element("span", { class: "advice" }, hang.advice)))),
    element("h3", {}, "Who waits for whom"),
    note("Each box holds the ranks that stand at one call, in all groups of that kind. An arrow points at those that they wait for."),
    waitGraphView(dumps.states.slice(0, mostStates)),
    dumps.states.length > mostStates ? note(`${dumps.states.length - mostStates} smaller boxes are left out; the table HangRank has every rank.`) : null,
  ];
}
