// Numbers and times, in the reader's own locale.

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const MONTH = new Intl.DateTimeFormat(undefined, { month: "long", year: "numeric" });
const SECONDS_IN = { days: 86_400, h: 3600, min: 60, s: 1 };
const SHORTEST = ["ms", 0.001];

export const number = (value) => value.toLocaleString();
export const count = (value, one, many = `${one}s`) =>
  `${number(value)} ${value === 1 ? one : many}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (name) => name.replaceAll("_", " ");
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const day = (when) => DAY.format(asWritten(when));
export const days = (first, last) => DAY.formatRange(asWritten(first), asWritten(last));
export const month = (when) => MONTH.format(asWritten(when));
export const moment = (when) => MOMENT.format(new Date(when));

/** In the largest unit of which there are at least two. */
export function duration(seconds) {
  const [unit, size] = Object.entries(SECONDS_IN).find(([, it]) => seconds >= 2 * it) ?? SHORTEST;
  return `${number(Number((seconds / size).toPrecision(3)))} ${unit}`;
}

/** The date in the speaker's time zone, which is the one that a fact's text names. */
function asWritten(when) {
  return new Date(`${when.slice(0, 10)}T00:00`);
}
