/**
 * @typedef {{ value: number, low: number | null, high: number | null }} Interval
 * @typedef {{ name: string, scale: number, runs_step_us: number[], step_us: Interval, speedup: number, efficiency: Interval,
 *   factors: Record<string, number | null>, main_loss: string | null }} Scale
 * @typedef {{ outcome: string, checks: { name: string, outcome: string, detail: string }[], notes: string[], kind: string,
 *   scale_unit: string, min_efficiency: number | null, scales: Scale[], baseline_scales: Scale[],
 *   model: { serial_fraction: number | null, step_us_formula: string | null, declined: string | null,
 *     projections: { scale: number, step_us: Interval }[] } }} Study
 */

const study = /** @type {Study} */ (JSON.parse(document.getElementById("data")?.textContent ?? ""));
const firstScale = study.scales[0];
const lastScale = study.scales[study.scales.length - 1];
/** Okabe and Ito's colours. */
const palette = { blue: "#0072b2", sky: "#56b4e9", orange: "#e69f00", red: "#d55e00", green: "#009e73", purple: "#cc79a7", grey: "#999" };

/** @param {Scale} scale */
const placeOf = (scale) => (study.scale_unit === "ranks" ? `${scale.name} ranks` : `${study.scale_unit}=${scale.name}`);
/** @param {string} key */
const wordsOf = (key) => key.replaceAll("_", " ");

/**
 * @param {(scale: Scale) => Omit<CurvePoint, "scale">} pointOf
 * @param {(scale: Scale) => number} idealOf
 * @returns {Curve[]}
 */
function measuredCurves(pointOf, idealOf) {
  const pointsOf = (/** @type {Scale[]} */ scales) => scales.map((each) => ({ scale: each.scale, ...pointOf(each) }));
  return [
    { name: "ideal", colour: palette.grey, isGuide: true, points: study.scales.map((each) => ({ scale: each.scale, value: idealOf(each) })) },
    { name: "baseline", colour: palette.orange, points: pointsOf(study.baseline_scales) },
    { name: "measured", colour: palette.blue, points: pointsOf(study.scales) },
  ];
}

function chartsView() {
  const unit = study.scale_unit;
  const growthOf = (/** @type {Scale} */ each) => each.scale / firstScale.scale;
  const projections = study.model.projections.map(({ scale, step_us }) => ({ scale, ...step_us }));
  const projected = projections.length ? [{ scale: lastScale.scale, value: lastScale.step_us.value }, ...projections] : [];
  const isSplit = study.scales.every((each) => each.factors.transfer_efficiency !== null);
  const factors = Object.entries({
    load_balance: palette.green, computation_scalability: palette.blue,
    ...(isSplit ? { serialisation_efficiency: palette.purple, transfer_efficiency: palette.red } : { communication_efficiency: palette.red }),
  });
  return element("section", { class: "charts" },
    curvesView("time", "Step time", [
      ...measuredCurves((each) => each.step_us, (each) => firstScale.step_us.value / (study.kind === "strong" ? growthOf(each) : 1)),
      { name: "projected", colour: palette.sky, isGuide: true, points: projected.sort((a, b) => a.scale - b.scale) },
    ], { unit, format: formatTime, isLogarithmic: true }),
    curvesView("speedup", study.kind === "strong" ? "Speed-up" : "Scaled speed-up", measuredCurves((each) => ({ value: each.speedup }), growthOf),
      { unit, format: d3.format(".3~r"), isLogarithmic: true }),
    curvesView("efficiency", "Efficiency", [
      ...measuredCurves((each) => each.efficiency, () => 1),
      { name: "least allowed", colour: palette.red, isGuide: true, points: study.scales.map(({ scale }) => ({ scale, value: study.min_efficiency })) },
    ], { unit, format: formatShare }),
    curvesView("factors", "POP factors", factors.map(([key, colour]) =>
      ({ name: wordsOf(key), colour, points: study.scales.map((each) => ({ scale: each.scale, value: each.factors[key] })) })),
    { unit, format: formatShare }));
}

function scalesView() {
  const factorKeys = Object.keys(firstScale.factors);
  const rowOf = (/** @type {"th" | "td"} */ tag, /** @type {string[]} */ cells) =>
    element("tr", {}, ...cells.map((cell, index) => element(tag, { class: index ? "number" : "" }, cell)));
  const { serial_fraction, step_us_formula, declined } = study.model;
  return element("section", {}, element("h2", {}, "Scales"),
    element("table", { id: "scales" },
      element("thead", {}, rowOf("th", [study.scale_unit, "runs", "step", "speed-up", "efficiency",
        ...factorKeys.map((key) => wordsOf(key).replace(" efficiency", "")), "main loss"])),
      element("tbody", {}, ...study.scales.map((each) => rowOf("td", [
        each.name, `${each.runs_step_us.length}`, formatTime(each.step_us.value), each.speedup.toFixed(2), formatShare(each.efficiency.value),
        ...factorKeys.map((key) => orUnknown(each.factors[key], formatShare)), wordsOf(each.main_loss ?? "–")])))),
    element("p", { id: "model" }, serial_fraction === null ? null : `Amdahl's serial fraction is ${d3.format(".3~r")(100 * serial_fraction)} %. `,
      declined ? `No projection: ${declined}.` : `A step takes ${step_us_formula} µs at scale p.`),
    note("Whiskers reach to the one-sided 95 % bounds."));
}

function studyVerdictView() {
  const loss = lastScale.main_loss ? `, lost mostly to ${wordsOf(lastScale.main_loss).replace(" efficiency", "")}` : "";
  return element("section", { id: "verdict" },
    element("h1", {}, `${formatShare(lastScale.efficiency.value)} efficiency at ${placeOf(lastScale)}${loss}`),
    note(`${study.kind} scaling from ${placeOf(firstScale)} · ${study.checks.length ? `gate: ${wordsOf(study.outcome)}` : "no gate"}`),
    ...study.checks.map((check) => element("p", { class: `check ${check.outcome}` },
      element("b", {}, `${wordsOf(check.outcome)}: ${check.name}. `), check.detail)),
    ...study.notes.map(note));
}

document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
document.getElementById("study")?.append(studyVerdictView(), chartsView(), scalesView());
