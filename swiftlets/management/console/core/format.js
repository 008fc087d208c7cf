// Quantities as people read them. What is not known is shown as nothing.

const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

/** @param {number | undefined} value */
export const count = (value) => (value === undefined ? "" : whole.format(value));

/** @param {number} value */
export const brief = (value) => (value < 10_000 ? whole.format(value) : short.format(value));

/** @param {number} timeMs */
export const time = (timeMs) => clock.format(timeMs);

/** @param {number} timeMs Shown as in `2026-03-01 14:05:00`. A sender can claim a time that no calendar has. */
export const moment = (timeMs) => (Number.isNaN(timeMs) ? "" : calendar.format(timeMs));

/**
 * @param {number} value
 * @param {string} noun
 */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number | undefined} value */
export function rate(value) {
  if (value === undefined) return "";
  return whole.format(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));
}

/** @param {number | undefined} bytes */
export function size(bytes) {
  if (bytes === undefined) return "";
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const value = bytes / 1024 ** power;
  return `${power ? rough.format(value) : Math.round(value)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number | undefined} spanMs */
export function span(spanMs) {
  if (spanMs === undefined) return "";
  const seconds = Math.max(0, Math.floor(spanMs / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours % 24} h`;
  if (hours) return `${hours} h ${minutes % 60} min`;
  return minutes ? `${minutes} min` : `${seconds} s`;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number | undefined} amount
 */
export const sum = (items, amount) => items.reduce((total, item) => total + (amount(item) ?? 0), 0);

/**
 * How fast a counter has grown. Unknown if it has started over.
 * @param {number | undefined} before
 * @param {number | undefined} now
 * @param {number} spanMs
 */
export function perSecond(before, now, spanMs) {
  if (before === undefined || now === undefined || now < before || spanMs <= 0) return undefined;
  return ((now - before) * 1000) / spanMs;
}
