/**
 * @typedef {{ columns: string[], rows: any[][] }} PackedTable
 * @typedef {{ kind: string, cost_us: number, ranks: number[], evidence: string, advice: string | null }} Finding
 * @typedef {{ cause: string, cost_us: number, evidence: string, advice: string }} Bottleneck
 * @typedef {{ expected_ranks: number, found_ranks: number, complete: boolean | null, steps: number, step_markers: boolean,
 *   step_us: Record<"mean" | "min" | "max", number | null>, breakdown: { part: string, time_us: number, share: number }[],
 *   parallel_efficiency: number | null, slowdown: number | null, findings: Finding[] | null,
 *   bottlenecks: Bottleneck[] | null, caveats: { detail: string, matters: boolean }[], memory: string[], odd_hosts: string[] }} Summary
 * @typedef {{ rank_id: number, host: string | null, device_id: number | null, dp_index: number | null,
 *   pp_index: number | null, tp_index: number | null }} Place
 * @typedef {{ src_rank: number, dst_rank: number, transport: string | null, size_bytes: number, time_us: number }} Link
 * @typedef {{ group_name: string | null, role: string | null, kind: string | null, ranks: number, calls: number,
 *   elapsed_us: number, transit_us: number | null }} Operation
 * @typedef {{ severity: string, code: string, subject: string, count: number, first_rank: number | null, detail: string }} Issue
 * @typedef {Record<string, number | null> & { rank_id: number }} RankStep
 */

/**
 * @param {PackedTable} table
 * @returns {any[]}
 */
const unpackRows = (table) => table.rows.map((row) => Object.fromEntries(table.columns.map((name, i) => [name, row[i]])));

/**
 * @template Item, Key
 * @param {Iterable<Item>} items
 * @param {(item: Item) => Key} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key))?.push(item);
  }
  return groups;
}

/** One merged result. Unknown values are null throughout. */
class Run {
  /** @param {any} packed */
  constructor(packed) {
    this.summary = /** @type {Summary} */ (packed.summary);
    this.info = /** @type {Record<string, string>} */ (packed.info);
    this.stepsPerRow = Number(packed.stepsPerRow);
    this.rankSteps = /** @type {RankStep[]} */ (unpackRows(packed.rankSteps));
    this.links = /** @type {Link[]} */ (unpackRows(packed.links));
    this.operations = /** @type {Operation[]} */ (unpackRows(packed.operations));
    this.issues = /** @type {Issue[]} */ (unpackRows(packed.issues));
    this.hasAllLinks = this.links.length < packed.mostLinks;
    this.hasAllOperations = this.operations.length < packed.mostOperations;
    this.places = new Map(/** @type {Place[]} */ (unpackRows(packed.ranks)).map((place) => [place.rank_id, place]));
    this.stepsOf = groupBy(this.rankSteps, (row) => row.rank_id);
    this.steps = [...new Set(this.rankSteps.map((row) => row.step))];
    this.stepCount = Math.max(1, this.summary.steps);
    /** Every expected rank, found or not. */
    this.ranks = this.info.expected_rank_set.split(",").flatMap((range) => {
      const [first, last = first] = range.split("-").map(Number);
      return d3.range(first, last + 1);
    });
    this.members = new Map(unpackRows(packed.groups).map((group) => [group.group_name, String(group.rank_set)]));
    const hasHost = (/** @type {number} */ rank) => Number(Boolean(this.places.get(rank)?.host));
    this.byHost = groupBy([...this.ranks].sort((a, b) => hasHost(b) - hasHost(a)), (rank) => this.hostOf(rank));
    this.byStage = groupBy(this.places.keys(), (rank) => this.places.get(rank)?.pp_index ?? null);
  }

  /** @param {string | null} group */
  membersOf(group) {
    return (this.members.get(group)?.match(/\d+/g) ?? []).map(Number);
  }

  /** Ranks of unknown host stand last, in eights. @param {number} rank */
  hostOf(rank) {
    const first = rank - (rank % 8);
    return this.places.get(rank)?.host ?? `unknown (${first}-${Math.min(first + 7, this.ranks[this.ranks.length - 1])})`;
  }

  /** @param {number} rank */
  describe(rank) {
    const place = this.places.get(rank);
    const where = [place?.host, place?.device_id == null ? null : `device ${place.device_id}`].filter(Boolean);
    return `rank ${rank}${where.length ? ` (${where.join(", ")})` : ""}`;
  }

  /**
   * The mean over these ranks and all steps.
   * @param {number[]} ranks
   * @param {string} metric
   */
  meanUs(ranks, metric) {
    return d3.mean(ranks.flatMap((rank) => this.stepsOf.get(rank) ?? []), (row) => row[metric] ?? undefined) ?? null;
  }
}

const packedRuns = JSON.parse(document.getElementById("data")?.textContent ?? "");
const run = new Run(packedRuns.run);
const baseline = packedRuns.baseline ? new Run(packedRuns.baseline) : null;
/** Otherwise a rank has no counterpart, and is compared with the baseline's ranks of its role. */
const isSameShape = baseline?.info.world_size === run.info.world_size && baseline?.byStage.size === run.byStage.size;
