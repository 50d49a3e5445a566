/** Okabe and Ito's colours. @type {Record<string, string>} */
const partColours = { compute: "#0072b2", transfer: "#56b4e9", communication: "#56b4e9", waiting: "#e69f00", idle: "#999" };

/** @type {Record<string, string>} */
const kindTitles = {
  slow_compute: "Slow compute", host_delay: "Host delay", slow_link: "Slow link", stage_imbalance: "Heavy stage",
  workload_imbalance: "Uneven workload", stall: "Stall",
};

/** @param {string} cause */
const causeTitle = (cause) => (cause === "unknown" ? "Unexplained idle time" : cause[0].toUpperCase() + cause.slice(1).replaceAll("_", " "));

function headline() {
  const { findings, bottlenecks, caveats, step_us, breakdown } = run.summary;
  if (!findings) return "This result has no diagnosis";
  const costs = [
    ...findings.map(({ kind, cost_us }) => ({ title: kindTitles[kind] ?? kind, cost_us })),
    ...(bottlenecks ?? []).map(({ cause, cost_us }) => ({ title: causeTitle(cause), cost_us })),
  ];
  const [first] = costs.sort((a, b) => b.cost_us - a.cost_us);
  if (first) return `${first.title} costs ${step_us.mean ? `${formatShare(first.cost_us / step_us.mean)} of the step` : "most"}`;
  const [computing, ...others] = breakdown;
  const [largest] = others.sort((a, b) => b.share - a.share);
  const sentence = caveats.some((caveat) => caveat.matters) ? "Nothing stands out in what could be judged" : "Nothing stands out";
  return computing?.share < 0.9 ? `${sentence}, but ${formatShare(largest.share)} of a step is ${largest.part}` : sentence;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {(summary: Summary) => number | null} valueOf
 * @param {Format} format
 * @param {string} remark
 */
function figure(id, title, valueOf, format, remark) {
  const before = baseline ? valueOf(baseline.summary) : null;
  const change = changeOf(valueOf(run.summary), before);
  return element("div", { class: "figure", id }, element("span", {}, title), element("b", {}, orUnknown(valueOf(run.summary), format)),
    element("span", {}, remark),
    baseline && element("span", {}, `baseline ${orUnknown(before, format)}${change ? `, ${formatChange(change)}` : ""}`));
}

/** @param {Run} source */
function partsView(source) {
  const { breakdown, step_us } = source.summary;
  const longestUs = Math.max(run.summary.step_us.mean ?? 0, baseline?.summary.step_us.mean ?? 0);
  const width = state.scale === "step" && longestUs ? (100 * (step_us.mean ?? 0)) / longestUs : 100;
  const bars = breakdown.map(({ part, share }) => element("div", { style: `flex: ${share}; background: ${partColours[part]}` }));
  const keys = breakdown.map(({ part, share, time_us }) =>
    legendKey("", `${part} ${formatShare(share)} (${formatTime(time_us)})`, partColours[part]));
  return element("div", { id: source === run ? "parts" : "baseline-parts" }, element("div", { class: "parts", style: `width: ${width}%` }, ...bars),
    element("div", { class: "keys" }, baseline && element("b", {}, source === run ? "This run" : "Baseline"), ...keys));
}

/**
 * @param {Finding} finding
 * @param {number} index
 */
function findingView(finding, index) {
  const label = `finding ${index + 1}`;
  const isSelected = state.selection?.label === label;
  const ranks = finding.ranks;
  const metric = { host_delay: "idle_us", stall: "idle_us", slow_link: "transfer_us" }[finding.kind] ?? "compute_us";
  const onClick = () => update(isSelected ? { selection: null } : {
    selection: { label, ranks: new Set(ranks) }, metric, linkMeasure: finding.kind === "slow_link" ? "bandwidth" : state.linkMeasure,
  });
  const isKnown = baseline?.summary.findings?.some((other) => other.kind === finding.kind && (!isSameShape || `${other.ranks}` === `${ranks}`));
  return button({ class: "finding", id: `finding-${index}`, "aria-pressed": `${isSelected}` }, onClick,
    element("span", {}, element("b", {}, kindTitles[finding.kind] ?? finding.kind),
      `costs ${orUnknown(scaled(run, finding.cost_us), formatScaled)}`, baseline?.summary.findings ? (isKnown ? ", as before" : ", new") : null),
    element("span", {}, [finding.evidence, finding.advice].filter(Boolean).join(" ")));
}

/** @param {Bottleneck} bottleneck */
function bottleneckView({ cause, evidence, advice }) {
  return element("p", { class: "bottleneck" }, element("b", {}, `${causeTitle(cause)}. `), `${evidence} ${advice}`);
}

function verdictView() {
  const { summary, info } = run;
  const { min, max } = summary.step_us;
  const labels = Object.entries(info).filter(([key]) => key.startsWith("label.")).map(([key, value]) => `${key.slice(6)}=${value}`);
  const single = summary.step_markers ? "one step" : "one window";
  const spread = summary.steps > 1 ? `${summary.steps} steps, ${orUnknown(min, formatTime)} to ${orUnknown(max, formatTime)}` : single;
  return [
    element("h1", {}, headline()),
    note([...labels, info.profiler, info["provenance.created"] && `merged ${info["provenance.created"]}`, `run ${info["provenance.run_id"]}`].filter(Boolean).join(" · ")),
    element("div", { class: "figures" },
      figure("step-time", summary.step_markers ? "Step time" : "Whole capture", (s) => s.step_us.mean, formatTime, spread),
      figure("completeness", "Ranks", (s) => s.found_ranks, formatCount,
        `of ${formatCount(summary.expected_ranks)}; ${summary.complete === null ? "faults not recorded" : summary.complete ? "data complete" : "data incomplete"}`),
      figure("efficiency", "Parallel efficiency", (s) => s.parallel_efficiency, formatShare, "computing over step time")),
    ...(summary.findings ?? []).map(findingView),
    ...(summary.bottlenecks ?? []).map(bottleneckView),
    ...(baseline?.summary.findings ?? []).map((finding) => note(`In the baseline: ${finding.evidence}`)),
    ...summary.caveats.filter((caveat) => caveat.matters).map((caveat) => note(`Not judged: ${caveat.detail}`)),
    ...summary.memory.map((line) => element("p", {}, element("b", {}, "Memory. "), line)),
    ...summary.odd_hosts.map((line) => element("p", {}, element("b", {}, "Odd hosts. "), line)),
    element("h3", {}, "Where a step goes"),
    partsView(run),
    baseline && partsView(baseline),
    baseline && !isSameShape ? note("The runs differ in size, so ranks are compared by pipeline stage, links by transport and groups by role.") : null,
  ];
}
