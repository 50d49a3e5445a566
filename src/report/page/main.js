const state = {
  metric: "compute_us",
  scale: "step",
  arrangement: "host",
  linkMeasure: "bytes",
  transport: "",
  showsChange: true,
  isDark: matchMedia("(prefers-color-scheme: dark)").matches,
  selection: /** @type {{ label: string, ranks: Set<number> } | null} */ (null),
  /** The senders' and receivers' hosts at each level of the matrix. */
  zoom: /** @type {string[][][]} */ ([]),
};

function controlsView() {
  return [
    state.selection && button({ id: "selection" }, () => update({ selection: null }), `${state.selection.label} ✕`),
    menu("metric", "Metric", metrics),
    menu("scale", "Scale", scales),
    baseline && button({ id: "change" }, () => update({ showsChange: !state.showsChange }), state.showsChange ? "Show values" : "Show change"),
    button({ id: "theme" }, () => update({ isDark: !state.isDark }), state.isDark ? "Light" : "Dark"),
  ];
}

/**
 * Draws the page anew, and leaves the keyboard where it was.
 * @param {Partial<typeof state>} changes
 */
function update(changes) {
  Object.assign(state, changes);
  document.documentElement.dataset.theme = state.isDark ? "dark" : "light";
  const focusedId = document.activeElement?.id ?? "";
  const views = {
    controls: controlsView, verdict: verdictView, steps: stepsView, layout: layoutView, matrix: matrixView,
    operations: operationsView, hosts: hostsView, missing: missingView,
  };
  for (const [id, view] of Object.entries(views)) {
    document.getElementById(id)?.replaceChildren(...view().filter((child) => child !== null));
  }
  if (focusedId) document.getElementById(focusedId)?.focus({ preventScroll: true });
}

addEventListener("keydown", (event) => event.key === "Escape" && update({ selection: null }));
addEventListener("resize", () => update({}));
update({});
