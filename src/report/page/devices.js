/**
 * @typedef {{ rank_id: number, device: number | null, step: number | null, peak_bytes: number, capacity_bytes: number | null,
 *   location: string | null }} MemoryPeak
 * @typedef {{ operator: string, shapes: string, calls: number, time_us: number, tflops: number, peak_share: number | null }} OperatorSpeed
 */

const memoryPeaks = /** @type {MemoryPeak[]} */ (unpackRows(packedRuns.evidence.memory));
const operatorSpeeds = /** @type {OperatorSpeed[]} */ (unpackRows(packedRuns.evidence.flops));

/** @param {MemoryPeak} peak */
const deviceTitle = (peak) => `rank ${peak.rank_id}, ${peak.device === null ? "host" : `device ${peak.device}`}`;

/** A line for each device, under a dashed one for the capacity. @param {MemoryPeak[]} peaks */
function memoryChart(peaks) {
  const [width, height, left, bottom, margin] = [Math.min(720, sectionWidth()), 240, 70, 36, 16];
  const [first = 0, last = 0] = d3.extent(peaks, (peak) => peak.step ?? 0);
  const capacity = d3.min(peaks, (peak) => peak.capacity_bytes ?? undefined);
  const x = d3.scaleLinear().domain([first - 0.5, last + 0.5]).range([left, width - margin]);
  const y = d3.scaleLinear().domain([0, Math.max(capacity ?? 0, d3.max(peaks, (peak) => peak.peak_bytes) ?? 1)]).nice().range([height - bottom, margin]);
  const devices = [...groupBy(peaks, deviceTitle)];
  const svg = d3.create("svg").attr("id", "memory-chart").attr("width", width).attr("height", height).attr("role", "img").attr("aria-label", "Peak memory in each step");
  svg.append("g").attr("transform", `translate(0,${height - bottom})`).call(d3.axisBottom(x).tickValues(x.ticks(8).filter(Number.isInteger)).tickFormat(d3.format("d")));
  svg.append("g").attr("transform", `translate(${left},0)`).attr("class", "rules")
    .call(d3.axisLeft(y).ticks(5).tickSize(left + margin - width).tickFormat((value) => formatBytes(Number(value))));
  svg.append("text").attr("x", (left + width) / 2).attr("y", height - 4).attr("text-anchor", "middle").text("step");
  if (capacity) svg.append("path").attr("d", `M${left},${y(capacity)}H${width - margin}`).attr("stroke", "var(--mark)").attr("stroke-dasharray", "5 4");
  devices.forEach(([title, own], index) => {
    const group = svg.append("g").attr("fill", seriesColours[index % seriesColours.length]).attr("stroke", seriesColours[index % seriesColours.length]);
    group.append("path").attr("fill", "none").attr("d", d3.line()(own.map((peak) => [x(peak.step ?? 0), y(peak.peak_bytes)])));
    for (const peak of own) {
      group.append("circle").attr("cx", x(peak.step ?? 0)).attr("cy", y(peak.peak_bytes)).attr("r", 3)
        .append("title").text(`${title}: ${formatBytes(peak.peak_bytes)}${peak.location ? `, at ${peak.location}` : ""}`);
    }
  });
  return element("div", { class: "plot" }, svg.node(), element("div", { class: "keys" },
    ...devices.map(([title], index) => legendKey("", title, seriesColours[index % seriesColours.length])), capacity ? legendKey("path", "capacity") : null));
}

function memoryView() {
  if (memoryPeaks.length === 0) return [];
  const inSteps = memoryPeaks.filter((peak) => peak.step !== null);
  return [
    element("h2", {}, "Peak memory"),
    note("The most that tensors took in each step, on up to eight devices with the highest peaks."),
    memoryChart(inSteps.length ? inSteps : memoryPeaks),
  ];
}

function flopsView() {
  if (operatorSpeeds.length === 0) return [];
  return [
    element("h2", {}, "Matrix products, convolutions and attention"),
    tableView("flops-table", operatorSpeeds, [
      { title: "Operator", value: (row) => row.operator },
      { title: "Shapes", value: (row) => row.shapes, isLong: true },
      { title: "Calls, all ranks", value: (row) => row.calls, format: formatCount },
      { title: "Their time", value: (row) => row.time_us, format: formatTime },
      { title: "TFLOP/s", value: (row) => row.tflops, format: d3.format(",.3~r") },
      { title: "Of the peak", value: (row) => row.peak_share, format: formatShare },
    ], { sortBy: 3 }),
  ];
}
