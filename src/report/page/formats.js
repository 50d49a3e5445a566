/** @typedef {(value: number) => string} Format */

/**
 * Three digits, in the unit that suits the value.
 * @param {number} value
 * @param {string[]} units Each a thousand times the last.
 */
function withUnit(value, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(Math.abs(value) * 1.0005 || 1) / 3)));
  return `${d3.format(",.3~r")(value / 1000 ** power)} ${units[power]}`;
}

/** @type {Format} */
const formatTime = (us) => withUnit(us, ["µs", "ms", "s"]);
/** @type {Format} */
const formatBytes = (bytes) => withUnit(bytes, ["B", "kB", "MB", "GB", "TB", "PB"]);
/** @type {Format} */
const formatShare = (share) => `${(100 * share).toFixed(1)} %`;
/** @type {Format} */
const formatChange = (change) => (change <= -0.0005 ? "-" : "+") + formatShare(Math.abs(change));
/** @type {Format} */
const formatCount = (count) => d3.format(",.0f")(count);

/**
 * @param {number | null} value
 * @param {Format} format
 */
const orUnknown = (value, format) => (value === null ? "no data" : format(value));

/**
 * Such as "0-3, 8".
 * @param {number[]} numbers Ascending.
 * @param {number} [mostShown]
 */
function rangesOf(numbers, mostShown = Infinity) {
  const starts = d3.range(numbers.length).filter((i) => numbers[i - 1] !== numbers[i] - 1);
  const ranges = starts.slice(0, mostShown).map((start, i) => [...new Set([numbers[start], numbers[(starts[i + 1] ?? numbers.length) - 1]])].join("-"));
  return ranges.join(", ") + (starts.length > mostShown ? ", …" : "");
}

/** The first and the last number of each range. @param {string} ranges */
const boundsIn = (ranges) => (ranges.match(/\d+(-\d+)?/g) ?? []).map((range) => {
  const [first, last = first] = range.split("-").map(Number);
  return [first, last];
});

/** @param {string} ranges */
const numbersIn = (ranges) => boundsIn(ranges).flatMap(([first, last]) => d3.range(first, last + 1));
