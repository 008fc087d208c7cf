// Draws the network: routers as buttons, over their links.

/** @import { Edge, Graph, Site } from "./graph.js" */
/** @import { Pair, Point } from "./shape.js" */

import { h } from "../core/dom.js";
import { brief, rate, size } from "../core/format.js";
import { adjust } from "../core/place.js";
import { derive, measure, remember } from "../core/screen.js";
import { stuckAt } from "./graph.js";
import { apart, hasRoom, layOut } from "./layout.js";
import { shapeOf } from "./shape.js";

/** Beyond so many routers, or if cards do not fit, each is only a name. */
const MOST_CARDS = 14;
/** The room that a router takes with its margin; map.css has the sizes without. */
const CARD = { width: 216, height: 116 };
const CHIP = { width: 104, height: 40 };
/** How far apart two cards must be to have a label between them. */
const LABELLED = { width: 250, height: 130 };
/** The map scrolls rather than give a router less than so many times its own room. */
const LEAST_ROOM = 2;
/** The survey itself crosses the links, and must not make an idle one look busy. */
const BUSY_BYTES_PER_SECOND = 1024;

/**
 * @param {Graph} graph
 * @param {string | undefined} chosen The id of a site.
 */
export function map({ sites, edges }, chosen) {
  const frame = remember("map", () => ({ width: 0, height: 0 }));
  const ids = sites.map((site) => site.id);
  const links = edges.map(({ ends }) => /** @type {Pair} */ (ends.map((end) => ids.indexOf(end))));
  const shape = derive("shape", [JSON.stringify([ids, links])], () => shapeOf(ids.length, links));
  const isDense = sites.length > MOST_CARDS || !hasRoom(shape, frame, CARD);
  const box = isDense ? CHIP : CARD;
  const width = Math.max(frame.width, 3 * CHIP.width);
  const height = Math.max(frame.height, (LEAST_ROOM * sites.length * CHIP.width * CHIP.height) / width);
  const points = derive("layout", [shape, width, height, box], () =>
    layOut(shape, links, { width, height }, box),
  );
  const isNear = (/** @type {Edge} */ edge) => chosen !== undefined && edge.ends.includes(chosen);
  const lines = edges.map((edge, index) =>
    line(edge, points[links[index][0]], points[links[index][1]], isNear(edge)),
  );
  const labels = edges.map(
    (edge, index) => !isDense && label(edge, points[links[index][0]], points[links[index][1]]),
  );
  return h(
    "div.map",
    {
      role: "group",
      "aria-label": "Map",
      mounted: (/** @type {Element} */ element) => measure(element, frame),
    },
    frame.width > 0 &&
      h(
        "div.canvas",
        { class: isDense && "dense", style: { width: `${width}px`, height: `${height}px` } },
        h("svg", { "aria-hidden": true }, lines),
        h("div", {}, labels),
        sites.map((site, index) => node(site, points[index], site.id === chosen, isDense)),
      ),
  );
}

/** @param {Point} point */
const at = ({ x, y }) => ({ left: `${Math.round(x)}px`, top: `${Math.round(y)}px` });

/** @param {Edge} edge */
const ratesOf = (edge) => [edge.rates[0] ?? 0, edge.rates[1] ?? 0];

/** @type {(edge: Edge, from: Point, to: Point, isNear: boolean) => ReturnType<typeof h>} */
function line(edge, from, to, isNear) {
  const [forth, back] = ratesOf(edge);
  const [start, end] = forth >= back ? [from, to] : [to, from];
  const d = `M${Math.round(start.x)} ${Math.round(start.y)}L${Math.round(end.x)} ${Math.round(end.y)}`;
  return h(
    `g.edge.${edge.state}`,
    { key: edge.id, class: isNear && "near", "data-ends": edge.id },
    h("path", { d }),
    Math.max(forth, back) >= BUSY_BYTES_PER_SECOND && h("path.flow", { d }),
  );
}

/** @type {(edge: Edge, from: Point, to: Point) => ReturnType<typeof h> | false} */
function label(edge, from, to) {
  if (apart(from, to, LABELLED) < 1) return false;
  const style = at({ x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 });
  if (edge.state === "down") return h("div.edge-label.bad", { key: edge.id, style }, "down");
  const angle = Math.atan2(to.y - from.y, to.x - from.x);
  const flows = ratesOf(edge).map((bytes, end) => {
    const arrow = h("i", { style: { rotate: `${angle + end * Math.PI}rad` } }, "→");
    return bytes > 0 && h("div", { title: `From ${edge.ends[end]}` }, arrow, `${size(bytes)}/s`);
  });
  return flows.some(Boolean) && h("div.edge-label", { key: edge.id, style }, flows);
}

/** @param {Site} site */
export function toneOf({ state }) {
  if (state === "up") return "good";
  return state === "away" || state === "troubled" ? "bad" : "plain";
}

/** @param {Site} site */
export const stateOf = ({ state }) => (state === "dialled" ? "never reached" : state);

/** @type {(site: Site, point: Point, isChosen: boolean, isDense: boolean) => ReturnType<typeof h>} */
function node(site, point, isChosen, isDense) {
  const { status, awaited } = site;
  const waiting = status ? stuckAt(status) : awaited;
  const backlog = `${brief(waiting)} ${status ? "to forward" : "waiting for it"}`;
  const rates = `${rate(site.inRate) || "–"} in · ${rate(site.outRate) || "–"} out /s`;
  const props = {
    key: site.id,
    type: "button",
    class: !status && "absent",
    style: at(point),
    title: site.name,
    "aria-label": [site.name, stateOf(site), waiting && backlog].filter(Boolean).join(", "),
    "aria-pressed": isChosen,
    onclick: () => adjust({ row: isChosen ? undefined : site.id }),
  };
  return h(
    `button.site.${toneOf(site)}`,
    props,
    h("strong", {}, site.name),
    !isDense && h("span", {}, status ? `${brief(status.messages)} queued` : stateOf(site)),
    !isDense && status && h("span", {}, rates),
    waiting > 0 && h("b.backlog", {}, isDense ? brief(waiting) : backlog),
  );
}
