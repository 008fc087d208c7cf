// A table of any length. Only the rows in sight are elements. The table itself has the focus, and its cursor is
// a row's key, so both stay where they are when rows come, go and move.

/** @import { Content } from "../core/dom.js" */

import { h } from "../core/dom.js";
import { measure, redraw, remember } from "../core/screen.js";

/** As `--row` in table.css. */
const ROW_PX = 34;
const SPARE_ROWS = 6;

/**
 * @template R
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: R) => string | number | undefined} value What it is sorted by; text is also filtered by.
 * @property {(row: R) => Content} [show] The value itself, if absent.
 * @property {number} width The least, in pixels.
 * @property {number} [grow] Its share of the room that is left.
 * @property {boolean} [isNumber]
 */

/**
 * @template R
 * @typedef {object} Table
 * @property {string} label
 * @property {Column<R>[]} columns
 * @property {R[]} rows
 * @property {(row: R) => string} key
 * @property {(row: R) => void} open For a click or Enter.
 * @property {string} [opened] The key of the row whose details are shown. They follow the cursor.
 * @property {string} [start] The key of the row at which the cursor begins.
 * @property {Set<string>} [marks] The keys of the marked rows, if rows can be marked.
 * @property {{ column?: Column<R>, isDescending: boolean, by: (column: Column<R>) => void }} [order]
 * @property {Content} instead Shown while there are no rows.
 */

/**
 * @template R
 * @param {Column<R>} column
 * @param {R} row
 */
export const cellOf = (column, row) => (column.show ? column.show(row) : String(column.value(row) ?? ""));

/**
 * @template R
 * @param {Table<R>} spec
 */
export function table(spec) {
  const { columns, rows, key, marks } = spec;
  const state = remember(`table ${spec.label}`, () => ({
    cursor: spec.start ?? "",
    top: 0,
    width: 0,
    height: 0,
  }));
  state.cursor = spec.opened ?? state.cursor;
  const cursor = state.cursor ? rows.findIndex((row) => key(row) === state.cursor) : -1;
  const inSight = Math.ceil(state.height / ROW_PX);
  const first = Math.max(0, Math.min(Math.floor(state.top / ROW_PX), rows.length - inSight) - SPARE_ROWS);
  const shown = rows.slice(first, first + inSight + 2 * SPARE_ROWS);

  /** @param {R} row */
  const toggle = (row) => {
    if (!marks?.delete(key(row))) marks?.add(key(row));
    redraw();
  };

  /** @param {KeyboardEvent & { currentTarget: HTMLElement }} event */
  const onkeydown = (event) => {
    if (event.target !== event.currentTarget || event.ctrlKey || event.metaKey || event.altKey) return;
    const target = step(event.key, cursor, Math.max(1, inSight - 2), rows.length);
    if (target !== undefined && rows.length) {
      state.cursor = key(rows[target]);
      if (spec.opened !== undefined) spec.open(rows[target]);
      reveal(event.currentTarget, target);
      state.top = event.currentTarget.scrollTop;
      redraw();
    } else if (event.key === "Enter" && rows.length) spec.open(rows[Math.max(0, cursor)]);
    else if (event.key === " " && marks && cursor >= 0) toggle(rows[cursor]);
    else return;
    event.preventDefault();
  };

  /**
   * @param {R} row
   * @param {number} index
   */
  const line = (row, index) => {
    /** @param {MouseEvent & { target: Element }} event */
    const onclick = (event) => {
      if (event.target.closest(".mark")) return toggle(row);
      if (getSelection()?.type === "Range" && getSelection()?.containsNode(event.target, true)) return;
      state.cursor = key(row);
      spec.open(row);
    };
    const props = {
      key: key(row),
      role: "row",
      id: index === cursor ? "cursor" : undefined,
      "aria-rowindex": index + 2,
      "aria-selected": marks ? marks.has(key(row)) : index === cursor,
      onclick,
    };
    const cells = columns.map((column) => {
      const content = cellOf(column, row);
      const classes = [column.isNumber && "number", content === "0" && "zero"].filter(Boolean).join(" ");
      const title = column.isNumber ? undefined : column.value(row);
      return h("div", { role: "gridcell", class: classes, title }, content);
    });
    return h("div.row", props, marks && h("div.mark", { role: "gridcell", "aria-label": "Mark" }), cells);
  };

  const widths = columns.map(({ width, grow }) => (grow ? `minmax(${width}px, ${grow}fr)` : `${width}px`));
  const props = {
    role: "grid",
    tabindex: 0,
    "aria-label": spec.label,
    "aria-rowcount": rows.length + 1,
    "aria-multiselectable": Boolean(marks),
    "aria-activedescendant": cursor >= first && cursor < first + shown.length ? "cursor" : undefined,
    style: { "--columns": `${marks ? "36px " : ""}${widths.join(" ")}` },
    onkeydown,
    /** @param {Event & { target: HTMLElement }} event */
    onscroll: (event) => {
      state.top = event.target.scrollTop;
      redraw();
    },
    /** @param {HTMLElement} element */
    mounted: (element) => measure(element, state),
  };
  const body = {
    // It is made anew when the first rows come, and then brings the cursor into sight.
    key: rows.length > 0,
    role: "rowgroup",
    style: { height: `${rows.length * ROW_PX}px`, "padding-top": `${first * ROW_PX}px` },
    /** @param {{ parentElement: HTMLElement }} element */
    mounted: (element) => cursor >= 0 && reveal(element.parentElement, cursor),
  };
  const lines = shown.map((row, offset) => line(row, first + offset));
  return h("div.table", props, head(spec), h("div.rows", body, lines), rows.length === 0 && spec.instead);
}

/**
 * @template R
 * @param {Table<R>} spec
 */
function head({ columns, order, marks }) {
  const cells = columns.map((column) => {
    const direction = order?.isDescending ? "descending" : "ascending";
    const props = {
      role: "columnheader",
      class: column.isNumber && "number",
      "aria-sort": order?.column === column ? direction : undefined,
    };
    const sorter = order && h("button", { type: "button", onclick: () => order.by(column) }, column.title);
    return h("div", props, sorter ?? column.title);
  });
  const corner = marks && h("div", { role: "columnheader", "aria-label": "Marked" });
  return h("div.head", { role: "row", "aria-rowindex": 1 }, corner, cells);
}

/**
 * The row to which a key moves the cursor, if it does.
 * @param {string} key
 * @param {number} from
 * @param {number} page
 * @param {number} length
 */
function step(key, from, page, length) {
  const steps = {
    ArrowDown: 1,
    j: 1,
    ArrowUp: -1,
    k: -1,
    PageDown: page,
    PageUp: -page,
    End: length,
    Home: -length,
  };
  const distance = new Map(Object.entries(steps)).get(key);
  return distance === undefined ? undefined : Math.max(0, Math.min(length - 1, from + distance));
}

/**
 * @param {HTMLElement} element
 * @param {number} index
 */
function reveal(element, index) {
  // The head covers the height of one row.
  const least = (index + 2) * ROW_PX - element.clientHeight;
  element.scrollTop = Math.min(index * ROW_PX, Math.max(element.scrollTop, least));
}
