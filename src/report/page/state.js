/** @typedef {{ column: number, isAscending: boolean, shown: number }} TableState */

/** All that the reader has chosen. The page's address holds whatever differs from these values. */
const firstState = {
  section: "",
  metric: "compute_us",
  scale: isSameUnit ? "step" : "share",
  arrangement: "host",
  linkMeasure: run.links.some((link) => link.slowness !== null) ? "slowness" : "bytes",
  transport: "",
  hotspotKind: "",
  showsChange: true,
  /** Empty for the system's. */
  theme: "",
  /** What is selected, such as "finding 1", and its ranks as ranges. */
  selection: "",
  selectedRanks: "",
  /** At each level of the matrix, the first host and the one past the last, of the senders and the receivers. */
  zoom: /** @type {number[][]} */ ([]),
  /** Such as "finding 1"; empty for the costliest. */
  excerpt: "",
  /** The timeline's start and end in microseconds; empty for the whole step. */
  window: /** @type {number[]} */ ([]),
  /** The ranks whose lanes the reader has opened or closed. */
  toggled: /** @type {number[]} */ ([]),
  tables: /** @type {Record<string, TableState>} */ ({}),
};
const state = { ...firstState };

const isDark = () => (state.theme ? state.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);

/** @param {unknown} list */
const isNumberList = (list) => Array.isArray(list) && list.every(Number.isFinite);

/** An address may be mistyped, or be another run's. @type {Record<string, (value: any) => boolean>} */
const stateChecks = {
  metric: (value) => Object.hasOwn(metrics, value),
  scale: (value) => Object.hasOwn(scales, value),
  arrangement: (value) => value === "role" && Boolean(run.info.layout),
  linkMeasure: (value) => Object.hasOwn(linkMeasures, value),
  showsChange: (value) => value === false,
  zoom: (levels) => Array.isArray(levels) && levels.every((level) => isNumberList(level) && level.length === 4),
  window: (times) => isNumberList(times) && times[0] < times[1],
  toggled: isNumberList,
  tables: (tables) => Object.values(tables ?? [null]).every((own) => isNumberList([own?.column, own?.shown])),
};

function readAddress() {
  Object.assign(state, firstState);
  for (const [key, text] of new URLSearchParams(location.hash.slice(1))) {
    if (!Object.hasOwn(firstState, key)) continue;
    try {
      const value = typeof Reflect.get(firstState, key) === "string" ? text : JSON.parse(text);
      if (stateChecks[key]?.(value) ?? true) Reflect.set(state, key, value);
    } catch {
      continue;
    }
  }
}

function writeAddress() {
  const textOf = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  const changed = Object.entries(state).filter(([key, value]) => textOf(value) !== textOf(Reflect.get(firstState, key)));
  history.replaceState(null, "", `#${new URLSearchParams(changed.map(([key, value]) => [key, textOf(value)]))}`);
}

let selected = { ranges: "", ranks: /** @type {Set<number>} */ (new Set()) };

/** @param {number} rank */
function isSelectedRank(rank) {
  if (selected.ranges !== state.selectedRanks) selected = { ranges: state.selectedRanks, ranks: new Set(run.ranksAmong(state.selectedRanks)) };
  return selected.ranks.has(rank);
}

/**
 * @param {string} label
 * @param {number[]} ranks
 */
const selectionOf = (label, ranks) => ({ selection: label, selectedRanks: rangesOf([...ranks].sort(d3.ascending)) });
const noSelection = selectionOf("", []);

/**
 * @param {string} label
 * @param {number[]} ranks
 */
const select = (label, ranks) => update(state.selection === label ? noSelection : selectionOf(label, ranks));
