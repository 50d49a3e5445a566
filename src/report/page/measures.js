const metrics = {
  compute_us: "Compute", waiting_us: "Waiting", caused_us: "Waiting caused", transfer_us: "Transfer",
  communication_us: "Communication", idle_us: "Idle", step_us: "Step time",
};
const scales = { step: "per step", second: "per second", share: "share of the step" };

/** @type {Format} */
const formatScaled = (value) =>
  state.scale === "share" ? formatShare(value) : formatTime(value) + (state.scale === "second" ? "/s" : "");

/**
 * A time for each step, in the chosen scale.
 * @param {Run} source
 * @param {number | null} us
 */
function scaled(source, us) {
  const stepUs = source.summary.step_us.mean;
  if (us === null || state.scale === "step") return source === run || isSameUnit ? us : null;
  return stepUs ? (us / stepUs) * (state.scale === "second" ? 1e6 : 1) : null;
}

/**
 * @param {number | null} now
 * @param {number | null} before
 */
function changeOf(now, before) {
  if (now === null || before === null) return null;
  return now === before ? 0 : before > 0 ? now / before - 1 : null;
}

/** Gives the baseline's scaled value of the chosen metric for a rank of this run. */
function baselineOfRanks() {
  if (!baseline) return () => null;
  /** @param {number[]} ranks */
  const valueOf = (ranks) => scaled(baseline, baseline.meanUs(ranks, state.metric));
  if (isSameShape) return (/** @type {number} */ rank) => valueOf([rank]);
  const overall = valueOf(baseline.ranks);
  const byStage = new Map(baseline.byStage.size === run.byStage.size
    ? [...baseline.byStage].map(([stage, ranks]) => [stage, valueOf(ranks)]) : []);
  return (/** @type {number} */ rank) => byStage.get(run.places.get(rank)?.pp_index ?? null) ?? overall;
}

const showsChange = () => baseline !== null && state.showsChange;

/**
 * What a cell of a grid shows and says.
 * @param {number | null} now
 * @param {number | null} before
 * @param {Format} format
 */
function reading(now, before, format) {
  const change = changeOf(now, before);
  const against = () => `; baseline ${orUnknown(before, format)}${change === null ? "" : `, ${formatChange(change)}`}`;
  return { value: showsChange() ? change : now, text: () => orUnknown(now, format) + (baseline ? against() : "") };
}
