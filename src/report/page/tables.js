/**
 * @template Row
 * @param {(row: Row) => number | null} now
 * @param {(row: Row) => number | null} before
 * @returns {TableColumn<Row>[]}
 */
const changeColumn = (now, before) => (baseline ? [{ title: "Change", value: (row) => changeOf(now(row), before(row)), format: formatChange }] : []);

/**
 * Time in these operations for one rank and step, in the chosen scale.
 * @param {Run} source
 * @param {Operation[]} operations
 */
function timeIn(source, operations) {
  const ranks = d3.sum(groupBy(operations, (row) => row.group_name).values(), (rows) => d3.max(rows, (row) => row.ranks));
  return ranks ? scaled(source, d3.sum(operations, (row) => row.elapsed_us) / ranks / source.stepCount) : null;
}

/**
 * Group names change from run to run, so the baseline is matched by role and, where it can be, by members.
 * @param {string} id
 * @param {(row: Operation) => string | null} keyOf
 * @param {(row: Operation) => string | null} roleOf
 * @param {TableColumn<Operation[]>[]} leading
 */
function operationTable(id, keyOf, roleOf, leading) {
  const before = new Map([...groupBy(baseline?.operations ?? [], roleOf)].map(([role, rows]) => [role, baseline && timeIn(baseline, rows)]));
  const now = (/** @type {Operation[]} */ rows) => timeIn(run, rows);
  const twinOf = (/** @type {Run} */ source, /** @type {Operation} */ row) => `${row.role} ${source.members.get(row.group_name)}`;
  const twins = baseline && isSameShape && id === "group-table" ? groupBy(baseline.operations, (row) => twinOf(baseline, row)) : new Map();
  const earlier = (/** @type {Operation[]} */ [row]) =>
    (baseline && timeIn(baseline, twins.get(twinOf(run, row)) ?? [])) ?? before.get(roleOf(row)) ?? null;
  const isSelected = (/** @type {Operation[]} */ rows) => id === "group-table" && state.selection !== null
    && run.membersOf(rows[0].group_name).some(isSelectedRank);
  return tableView(id, [...groupBy(run.operations, keyOf).values()], [
    ...leading,
    { title: "Calls, all ranks", value: (rows) => d3.sum(rows, (row) => row.calls), format: formatCount },
    { title: "Time on a rank", value: now, format: formatScaled },
    ...changeColumn(now, earlier),
  ], { sortBy: leading.length + 1, isSelected });
}

function operationsView() {
  const roleAndKind = (/** @type {Operation} */ row) => `${row.role} ${row.kind}`;
  return [
    element("h2", {}, "Operations and groups"),
    note(`Time includes waiting.${run.hasAllOperations ? "" : ` Only the ${formatCount(run.operations.length)} longest pairs of group and kind are counted.`}`),
    operationTable("operation-table", roleAndKind, roleAndKind,
      [{ title: "Operation", value: ([row]) => row.kind }, { title: "Role", value: ([row]) => row.role }]),
    element("h3", {}, "Groups"),
    operationTable("group-table", (row) => row.group_name, (row) => row.role, [
      { title: "Group", value: ([row]) => row.group_name, pick: ([row]) => select(`group ${row.group_name}`, run.membersOf(row.group_name)) },
      { title: "Role", value: ([row]) => row.role },
      { title: "Ranks", value: ([row]) => rangesOf(run.membersOf(row.group_name)) },
    ]),
  ];
}

/** @param {number[]} numbers Ascending. */
function rangesOf(numbers) {
  const mostShown = 4;
  const starts = d3.range(numbers.length).filter((i) => numbers[i - 1] !== numbers[i] - 1);
  const ranges = starts.slice(0, mostShown).map((start, i) => [...new Set([numbers[start], numbers[(starts[i + 1] ?? numbers.length) - 1]])].join("-"));
  return ranges.join(", ") + (starts.length > mostShown ? ", …" : "") || null;
}

function hostsView() {
  /** @typedef {[string, number[]]} Host */
  const before = baselineOfRanks();
  const now = (/** @type {Host} */ [, ranks]) => scaled(run, run.meanUs(ranks, state.metric));
  const devicesOf = (/** @type {number[]} */ ranks) => ranks.flatMap((rank) => run.places.get(rank)?.device_id ?? []).sort(d3.ascending);
  return [
    element("h2", {}, "Hosts and devices"),
    tableView("host-table", [...run.byHost], [
      { title: "Host", value: ([host]) => host, pick: ([host, ranks]) => select(host, ranks) },
      { title: "Ranks", value: ([, ranks]) => rangesOf(ranks) },
      { title: "Devices", value: ([, ranks]) => rangesOf(devicesOf(ranks)) },
      { title: metrics[/** @type {keyof typeof metrics} */ (state.metric)], value: now, format: formatScaled },
      ...changeColumn(now, (/** @type {Host} */ [, ranks]) => d3.mean(ranks, (rank) => before(rank) ?? undefined) ?? null),
    ], { sortBy: 3, isSelected: ([, ranks]) => ranks.some(isSelectedRank) }),
  ];
}

function missingView() {
  /** @type {(id: string, source: Run) => HTMLElement} */
  const issuesOf = (id, source) => tableView(id, source.issues, [
    { title: "Severity", value: (issue) => issue.severity },
    { title: "Cause", value: (issue) => `${issue.code}: ${issue.subject}` },
    { title: "Count", value: (issue) => issue.count, format: formatCount },
    { title: "First rank", value: (issue) => issue.first_rank, format: String },
    { title: "Detail", value: (issue) => issue.detail },
  ], { sortBy: 2 });
  const absent = rangesOf(run.ranks.filter((rank) => !run.places.has(rank)));
  return [
    element("h2", {}, "Missing data"), absent ? element("p", {}, `No profile for ranks ${absent}.`) : null,
    run.summary.complete === null ? note("msprof-analyze made this database, and does not record what is missing.") : issuesOf("issue-table", run),
    ...(baseline ? [element("h3", {}, "In the baseline"), issuesOf("baseline-issue-table", baseline)] : []),
  ];
}
