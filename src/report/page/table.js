/**
 * @template Row
 * @typedef {{ title: string, value: (row: Row) => string | number | null, format?: Format, pick?: (row: Row) => void }} TableColumn
 */

/** @type {Map<string, { column: number, isAscending: boolean, shown: number }>} */
const tableStates = new Map();

/**
 * A sortable table that shows its first rows, selected ones before the rest.
 * @template Row
 * @param {string} id
 * @param {Row[]} rows
 * @param {TableColumn<Row>[]} columns
 * @param {{ sortBy: number, isSelected?: (row: Row) => boolean }} options
 */
function tableView(id, rows, columns, { sortBy, isSelected = () => false }) {
  if (rows.length === 0) return note("None.");
  const own = tableStates.get(id) ?? { column: sortBy, isAscending: false, shown: 10 };
  const change = (/** @type {Partial<typeof own>} */ changes) => {
    tableStates.set(id, { ...own, ...changes });
    update({});
  };
  const sorted = rows.map((row) => ({ row, key: columns[own.column].value(row), isFirst: Number(isSelected(row)) }))
    .sort((a, b) => b.isFirst - a.isFirst || Number(a.key === null) - Number(b.key === null)
      || (own.isAscending ? 1 : -1) * d3.ascending(a.key ?? 0, b.key ?? 0));
  const alignment = (/** @type {TableColumn<Row>} */ column) => (column.format ? "number" : "");

  const headings = columns.map((column, index) => {
    const isSorted = index === own.column;
    const order = !isSorted ? "none" : own.isAscending ? "ascending" : "descending";
    return element("th", { class: alignment(column), "aria-sort": order },
      button({ id: `${id}-sort-${index}` }, () => change({ column: index, isAscending: isSorted ? !own.isAscending : !column.format }),
        column.title + { none: "", ascending: " ↑", descending: " ↓" }[order]));
  });
  const lines = sorted.slice(0, own.shown).map(({ row, isFirst }) => element("tr", { class: isFirst ? "selected" : "" }, ...columns.map((column) => {
    const value = column.value(row);
    const text = value === null ? "–" : column.format?.(Number(value)) ?? String(value);
    return element("td", { class: alignment(column) }, column.pick ? button({ id: `${id}-${text}` }, () => column.pick?.(row), text) : text);
  })));
  return element("div", {}, element("table", { id }, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...lines)),
    rows.length <= own.shown ? null : element("p", { class: "note" }, `${own.shown} of ${formatCount(rows.length)} rows `,
      button({ id: `${id}-more` }, () => change({ shown: own.shown * 4 }), "Show more")));
}
