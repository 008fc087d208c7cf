// A queue's depth over time. Both sizes begin at zero, and leave a gap where nothing was seen.

import { GAP_MS } from "../core/depths.js";
import { h } from "../core/dom.js";
import { brief, count, time } from "../core/format.js";
import { redraw, remember } from "../core/screen.js";

const SHORTEST_WINDOW_MS = 30_000;

/**
 * @param {number[]} allTimes
 * @param {number[]} depths
 */
function timeline(allTimes, depths) {
  const end = allTimes[allTimes.length - 1];
  const start = Math.min(allTimes[0], end - SHORTEST_WINDOW_MS);
  const times = allTimes.slice(-depths.length);
  return { start, end, times, xs: times.map((at) => (100 * (at - start)) / (end - start)) };
}

/**
 * @param {{ times: number[], xs: number[] }} line
 * @param {number[]} depths
 * @param {number} top
 */
function curve({ times, xs }, depths, top) {
  let [line, area] = ["", ""];
  depths.forEach((depth, index) => {
    const x = xs[index].toFixed(2);
    const point = `${x} ${(100 - (100 * depth) / top).toFixed(1)}`;
    const begins = !(times[index] - times[index - 1] <= GAP_MS);
    const ends = !(times[index + 1] - times[index] <= GAP_MS);
    line += begins ? `M${point}h0` : `L${point}`;
    area += `${begins ? `M${x} 100` : ""}L${point}${ends ? "V100Z" : ""}`;
  });
  const props = { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true };
  return h("svg.curve", props, h("path.area", { d: area }), h("path.line", { d: line }));
}

/**
 * @param {number[]} times
 * @param {number[]} depths
 */
export function sparkline(times, depths) {
  const top = Math.max(...depths);
  return h("div.sparkline", { class: !top && "idle" }, curve(timeline(times, depths), depths, top || 1));
}

/**
 * @param {number[]} times
 * @param {number[]} depths
 */
export function plot(times, depths) {
  const pointer = remember("plot", () => ({ x: Number.NaN }));
  const line = timeline(times, depths);
  const top = roundUp(Math.max(...depths));
  const distances = line.xs.map((x) => Math.abs(x - pointer.x));
  const near = distances.indexOf(Math.min(...distances));
  /** @param {PointerEvent & { currentTarget: Element }} event */
  const follow = (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    pointer.x = event.type === "pointerleave" ? Number.NaN : (100 * (event.clientX - left)) / width;
    redraw();
  };
  const label = `Depth since ${time(line.times[0])}: from ${count(depths[0])} to ${count(depths.at(-1))}`;
  return h(
    "figure.plot",
    { role: "img", "aria-label": label },
    h("div.scale", {}, ...[top, top / 2, 0].map((depth) => h("span", {}, brief(depth)))),
    h(
      "div.field",
      { onpointermove: follow, onpointerleave: follow },
      curve(line, depths, top),
      near >= 0 &&
        h(
          "div.reading",
          { class: line.xs[near] > 50 && "leftward", style: { left: `${line.xs[near]}%` } },
          h("span", {}, `${count(depths[near])} at ${time(line.times[near])}`),
        ),
    ),
    h("div.times", {}, h("span", {}, time(line.start)), h("span", {}, time(line.end))),
  );
}

/**
 * A round number above the depth, whose half is whole.
 * @param {number} depth
 */
function roundUp(depth) {
  const unit = 2 * 10 ** Math.floor(Math.log10(Math.max(1, depth / 2)));
  return (Math.floor(depth / unit) + 1) * unit;
}
