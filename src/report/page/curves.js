/**
 * @typedef {{ scale: number, value: number | null, low?: number | null, high?: number | null }} CurvePoint
 * @typedef {{ name: string, colour: string, points: CurvePoint[], isGuide?: boolean }} Curve
 */

/**
 * Curves over the scale of a job. Guides are dashed; other points have a mark, a whisker and a tooltip.
 * @param {string} id
 * @param {string} title
 * @param {Curve[]} allCurves
 * @param {{ unit: string, format: Format, isLogarithmic?: boolean, names?: Map<number, string> }} axes
 */
function curvesView(id, title, allCurves, { unit, format, isLogarithmic, names }) {
  const [width, height, left, bottom, margin] = [innerWidth < 640 ? 340 : 540, 300, 64, 40, 20];
  const nameOf = (/** @type {number} */ scale) => names?.get(scale) ?? d3.format(",~f")(scale);
  const curves = allCurves.map((curve) => ({ ...curve, points: curve.points.filter((point) => point.value !== null) }))
    .filter((curve) => curve.points.length > 0);
  const points = curves.flatMap((curve) => curve.points);
  const scales = [...new Set(points.map((point) => point.scale))].sort(d3.ascending);
  const [least = 1, most = 1] = d3.extent(points.flatMap((point) => [point.value, point.low, point.high]), (value) => value || undefined);
  const x = d3.scaleLog().domain([scales[0], scales[scales.length - 1]]).range([left + margin, width - margin]);
  const y = (isLogarithmic ? d3.scaleLog().domain([least / 1.1, most * 1.1]) : d3.scaleLinear().domain([0, Math.max(1, most)]))
    .range([height - bottom, margin / 2]).clamp(true);
  const ticks = isLogarithmic ? d3.range(5).map((step) => least * (most / least) ** (step / 4)) : y.ticks(5);

  const svg = d3.create("svg").attr("viewBox", `0 0 ${width} ${height}`).attr("role", "img").attr("aria-label", title);
  svg.append("g").attr("transform", `translate(0,${height - bottom})`)
    .call(d3.axisBottom(x).tickValues(scales).tickFormat((scale) => nameOf(Number(scale))));
  svg.append("g").attr("transform", `translate(${left},0)`).attr("class", "rules")
    .call(d3.axisLeft(y).tickValues(ticks).tickSize(left - width).tickFormat((value) => format(Number(value))));
  svg.append("text").attr("x", (left + width) / 2).attr("y", height - 4).attr("text-anchor", "middle").text(unit);
  for (const { name, colour, points: own, isGuide } of curves) {
    const group = svg.append("g").attr("stroke", colour).attr("stroke-width", 2).attr("data-curve", name);
    group.append("path").attr("fill", "none").attr("stroke-dasharray", isGuide ? "5 4" : "none")
      .attr("d", d3.line()(own.map((point) => [x(point.scale), y(point.value ?? 0)])));
    for (const { scale, value, low, high } of own) {
      const hasInterval = low != null && high != null;
      if (isGuide && !hasInterval) continue;
      if (hasInterval) group.append("path").attr("d", `M${x(scale)},${y(low || least)}V${y(high)}`);
      group.append("circle").attr("cx", x(scale)).attr("cy", y(value ?? 0)).attr("r", 3.5).attr("fill", isGuide ? "var(--card)" : colour)
        .append("title").text(`${name}, ${unit} ${names?.get(scale) ?? scale}: ${format(value ?? 0)}${hasInterval ? ` (${format(low)} to ${format(high)})` : ""}`);
    }
  }
  return element("div", { id, class: "curves" }, element("h3", {}, title), svg.node(),
    element("div", { class: "keys" }, ...curves.map((curve) => legendKey("", curve.name, curve.colour))));
}
