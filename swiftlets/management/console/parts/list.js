// A view that is one table, with a filter, an order and the details of one row, all kept in the address.

/** @import { Content } from "../core/dom.js" */
/** @import { Feed } from "../core/feeds.js" */
/** @import { Column } from "./table.js" */

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { adjust, place } from "../core/place.js";
import { derive, focus } from "../core/screen.js";
import { blank, button, facts, heading, prose } from "./basics.js";
import { cellOf, table } from "./table.js";

const collator = new Intl.Collator("en", { numeric: true });

/**
 * @template T, R
 * @typedef {object} List
 * @property {string} title
 * @property {Feed<T>} feed
 * @property {(answer: T) => R[]} rows
 * @property {Column<R>[]} columns
 * @property {(row: R) => string} key
 * @property {string} empty What to say if there are none.
 * @property {string} [sort] The order at first: a column's title in lower case, after `-` if descending.
 * @property {(row: R) => void} [open] In place of showing its details.
 * @property {(row: R) => Content} [more] What its details have besides the columns.
 * @property {Content} [tools]
 * @property {Content} [note]
 */

/**
 * @template R
 * @param {string} title
 * @param {(row: R) => string | undefined} value
 * @param {number} width
 * @param {number} [grow]
 * @returns {Column<R>}
 */
export const textColumn = (title, value, width, grow) => ({ title, value, width, grow });

/**
 * For what a router says in words.
 * @type {typeof textColumn}
 */
export const proseColumn = (title, value, width, grow) => ({
  ...textColumn(title, value, width, grow),
  show: (row) => value(row) && prose(value(row)),
});

/**
 * @template R
 * @param {string} title
 * @param {(row: R) => number | undefined} value
 * @param {(value: number | undefined) => string} [format]
 * @returns {Column<R>}
 */
export function numberColumn(title, value, format = count) {
  const width = Math.max(88, 44 + title.length * 7);
  return { title, value, show: (row) => format(value(row)), width, isNumber: true };
}

/**
 * @template T, R
 * @param {List<T, R>} spec
 */
export function list(spec) {
  const { title, feed, columns, key } = spec;
  const { filter = "", sort = spec.sort ?? columns[0].title.toLowerCase(), row: opened } = place.parameters;
  const isDescending = sort.startsWith("-");
  const column = columns.find((each) => each.title.toLowerCase() === sort.replace(/^-/, ""));
  const all = derive("rows", [feed.data], () =>
    feed.data ? sorted(spec.rows(feed.data), columns[0], false) : [],
  );
  const ordered = derive("order", [all, sort], () => (column ? sorted(all, column, isDescending) : all));
  const rows = derive("matches", [ordered, filter], () => matching(ordered, columns, filter));

  /** @param {Column<R>} next */
  const by = (next) => {
    const descends = next === column ? !isDescending : next.isNumber;
    adjust({ sort: `${descends ? "-" : ""}${next.title.toLowerCase()}` });
  };
  /** @param {R} row */
  const open = (row) => {
    // With `at`, the way back leads to this row.
    adjust(spec.open ? { at: key(row) } : { row: key(row) });
    spec.open?.(row);
  };
  const none = all.length ? blank("Nothing matches the filter") : blank(spec.empty);
  const grid = table({
    label: title,
    columns,
    rows,
    key,
    opened,
    start: place.parameters.at,
    open,
    order: { column, isDescending, by },
    instead: feed.data ? none : withoutData(feed),
  });
  const row = opened === undefined ? undefined : all.find((each) => key(each) === opened);
  const total =
    rows.length === all.length ? count(all.length) : `${count(rows.length)} of ${count(all.length)}`;
  return [
    heading([title, feed.data && h("small", {}, total)], spec.tools, filterField(filter)),
    spec.note && h("p.note", {}, spec.note),
    h(
      "div.split",
      {},
      grid,
      row &&
        details(
          String(columns[0].value(row)),
          facts(columns.slice(1).map((each) => [each.title, cellOf(each, row)])),
          spec.more?.(row),
        ),
    ),
  ];
}

/** @param {Feed<unknown>} feed */
export const withoutData = (feed) => blank(feed.failure ? "Not available" : "Loading…");

/**
 * @param {string} title
 * @param {Content[]} contents
 */
export function details(title, ...contents) {
  const close = () => {
    adjust({ row: undefined });
    focus(".table");
  };
  const closer = button("×", close, { class: "quiet", "aria-label": "Close", "data-key": "Escape" });
  return h("aside.panel", { "aria-label": "Details" }, h("header", {}, h("h2", {}, title), closer), contents);
}

/** @param {string} filter */
function filterField(filter) {
  return h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter",
    "data-key": "/",
    spellcheck: "false",
    value: filter,
    /** @param {Event & { target: HTMLInputElement }} event */
    oninput: (event) => {
      document.querySelector(".table")?.scrollTo({ top: 0 });
      adjust({ filter: event.target.value });
    },
    /** @param {KeyboardEvent} event */
    onkeydown: (event) => {
      if (event.key !== "Enter" && event.key !== "ArrowDown") return;
      event.preventDefault();
      focus(".table");
    },
  });
}

/**
 * Rows without a value come last, and equal ones keep their order.
 * @template R
 * @param {R[]} rows
 * @param {Column<R>} column
 * @param {boolean} isDescending
 */
function sorted(rows, { value }, isDescending) {
  return rows.toSorted((one, other) => {
    const [a, b] = [value(one), value(other)];
    if (a === b) return 0;
    if (a === undefined || b === undefined) return a === undefined ? 1 : -1;
    const difference = typeof a === "number" ? a - Number(b) : collator.compare(a, String(b));
    return isDescending ? -difference : difference;
  });
}

/**
 * The rows that have every word of the filter somewhere in their text.
 * @template R
 * @param {R[]} rows
 * @param {Column<R>[]} columns
 * @param {string} filter
 */
function matching(rows, columns, filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const texts = columns.filter((column) => !column.isNumber);
  if (words.length === 0) return rows;
  return rows.filter((row) => {
    const text = texts
      .map((column) => column.value(row))
      .join("\n")
      .toLowerCase();
    return words.every((word) => text.includes(word));
  });
}
