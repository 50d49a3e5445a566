/** @typedef {{ label: string, hosts: string[], ranks: number[] }} Block */

/**
 * One side of the matrix: runs of hosts, single hosts, or the ranks of one host.
 * @param {string[]} hosts
 * @returns {Block[]}
 */
function blocksOf(hosts) {
  const mostBlocks = 40;
  const ranksOf = (/** @type {string} */ host) => run.byHost.get(host) ?? [];
  if (hosts.length === 1) return ranksOf(hosts[0]).map((rank) => ({ label: `rank ${rank}`, hosts, ranks: [rank] }));
  const size = Math.ceil(hosts.length / mostBlocks);
  return d3.range(0, hosts.length, size).map((first) => {
    const own = hosts.slice(first, first + size);
    return { label: own[0] + (own.length > 1 ? ` +${own.length - 1}` : ""), hosts: own, ranks: own.flatMap(ranksOf) };
  });
}

/** @param {Run} source */
const linksShown = (source) => source.links.filter((link) => state.transport === "" || link.transport === state.transport);

/**
 * The chosen measure of some links. A share is one of all the bytes shown.
 * @param {Run} source
 */
function linkMeasureOf(source) {
  const allBytes = d3.sum(linksShown(source), (link) => link.size_bytes);
  return (/** @type {Link[]} */ links) => {
    const bytes = d3.sum(links, (link) => link.size_bytes);
    if (state.linkMeasure === "bandwidth") return (1e6 * bytes) / d3.sum(links, (link) => link.time_us || Infinity) || null;
    return state.scale === "share" ? bytes / allBytes || 0 : scaled(source, bytes / source.stepCount);
  };
}

/** @type {Format} */
function formatLinkMeasure(value) {
  if (state.linkMeasure === "bandwidth" || state.scale === "second") return `${formatBytes(value)}/s`;
  return state.scale === "share" ? `${formatShare(value)} of all bytes` : `${formatBytes(value)} a step`;
}

/** Gives the baseline's counterparts of a link: the same pair of ranks, or else the mean link of its transport. */
function baselineOfLinks() {
  const links = baseline ? linksShown(baseline) : [];
  const keyOf = (/** @type {Link} */ link) => (isSameShape ? `${link.src_rank} ${link.dst_rank} ${link.transport}` : link.transport);
  const typical = new Map([...groupBy(links, keyOf)].map(([key, like]) => [key, {
    ...like[0], size_bytes: d3.mean(like, (link) => link.size_bytes) ?? 0, time_us: d3.mean(like, (link) => link.time_us) ?? 0,
  }]));
  return (/** @type {Link} */ link) => typical.get(keyOf(link)) ?? [];
}

function matrixView() {
  const allHosts = [...run.byHost.keys()];
  const [senders, receivers] = (state.zoom.at(-1) ?? [allHosts, allHosts]).map(blocksOf);
  const [rowOf, columnOf] = [senders, receivers].map((blocks) => new Map(blocks.flatMap(({ ranks }, index) => ranks.map((rank) => [rank, index]))));
  const bySpot = groupBy(linksShown(run).filter((link) => rowOf.has(link.src_rank) && columnOf.has(link.dst_rank)),
    (link) => `${rowOf.get(link.src_rank)} ${columnOf.get(link.dst_rank)}`);
  const [measure, measureBefore, counterpartOf] = [linkMeasureOf(run), baseline && linkMeasureOf(baseline), baselineOfLinks()];

  const cells = senders.flatMap((from, y) => receivers.flatMap((to, x) => {
    const links = bySpot.get(`${y} ${x}`) ?? [];
    if (links.length === 0 && from.ranks.some((rank) => run.places.has(rank))) return [];
    const shown = reading(links.length ? measure(links) : null, measureBefore?.(links.flatMap(counterpartOf)) ?? null, formatLinkMeasure);
    const isFinest = from.ranks.length === 1 && to.ranks.length === 1;
    return {
      x, y, value: shown.value, text: () => `${from.label} → ${to.label}: ${shown.text()}`,
      isSelected: links.some((link) => isSelectedRank(link.src_rank) || isSelectedRank(link.dst_rank)),
      pick: () => (isFinest ? select(`rank ${from.ranks[0]}`, from.ranks) : update({ zoom: [...state.zoom, [from.hosts, to.hosts]] })),
    };
  }));
  const transports = [...new Set(run.links.map((link) => link.transport ?? ""))].filter(Boolean).sort();
  const axis = (/** @type {string} */ title, /** @type {Block[]} */ blocks) => ({ title, labels: blocks.map((block) => block.label) });
  return [
    element("h2", {}, "Communication matrix"),
    element("div", { class: "controls" }, menu("linkMeasure", "Show", { bytes: "bytes", bandwidth: "bandwidth" }),
      menu("transport", "Transport", { "": "all", ...Object.fromEntries(transports.map((name) => [name, name])) }),
      state.zoom.length ? button({ id: "zoom-out" }, () => update({ zoom: state.zoom.slice(0, -1) }), "Zoom out") : null,
      note(`Click a cell to zoom in. Copies within a rank are left out${run.hasAllLinks ? "" : `, as are all but the ${formatCount(run.links.length)} busiest links`}.`)),
    gridView({ id: "matrix-grid", columns: axis("receiver", receivers), rows: axis("sender", senders), cells, format: formatLinkMeasure, blank: "no traffic" }),
  ];
}
