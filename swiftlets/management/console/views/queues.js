// All queues of a router, and one of them with its plot and its messages.

/** @import { TrackedQueue } from "../core/depths.js" */
/** @import { Queue } from "../core/model.js" */
/** @import { Tone } from "../parts/basics.js" */
/** @import { Column } from "../parts/table.js" */

import { watchQueues } from "../core/depths.js";
import { h } from "../core/dom.js";
import { count, rate, size, span } from "../core/format.js";
import { go, href, place } from "../core/place.js";
import { badge, blank, heading, link, tile, whyButton } from "../parts/basics.js";
import { list, numberColumn, textColumn } from "../parts/list.js";
import { plot, sparkline } from "../parts/plot.js";
import { pauseButton } from "./changes.js";
import { browser } from "./messages.js";

/**
 * @param {Queue} queue
 * @returns {Array<[Tone, string]>}
 */
function states({ name, full, paused, movedTo, messages, consumers }) {
  /** @type {Array<[Tone, string]>} */
  const all = [];
  if (full) all.push(["bad", "full"]);
  if (paused) all.push(["warn", "paused"]);
  if (movedTo) all.push(["info", `moved to ${movedTo}`]);
  if (!all.length && messages > 0 && consumers === 0 && name !== "dlq") all.push(["plain", "no consumer"]);
  return all;
}

/** @param {Queue} queue */
const badges = (queue) => states(queue).map(([tone, text]) => badge(tone, text));

export function queues() {
  const { feed, times } = watchQueues();
  /** @type {Column<TrackedQueue>[]} */
  const columns = [
    textColumn("Name", (queue) => queue.name, 170, 3),
    {
      title: "State",
      value: (queue) =>
        states(queue)
          .map(([, text]) => text)
          .join(" ") || undefined,
      show: badges,
      width: 124,
      grow: 1,
    },
    numberColumn("Depth", (queue) => queue.messages),
    {
      title: "Trend",
      value: (queue) => queue.messages - queue.depths[0],
      show: (queue) => sparkline(times, queue.depths),
      width: 120,
      grow: 1,
      isNumber: true,
    },
    numberColumn("In /s", (queue) => queue.inRate, rate),
    numberColumn("Out /s", (queue) => queue.outRate, rate),
    numberColumn("Consumers", (queue) => queue.consumers),
    numberColumn("Oldest", (queue) => queue.oldestAgeMs, span),
    numberColumn("Size", (queue) => queue.bytes || undefined, size),
  ];
  return list({
    title: "Queues",
    feed,
    rows: (answer) => answer.queues,
    columns,
    key: (queue) => queue.name,
    open: (queue) => go(href("queue", { queue: queue.name })),
    empty: "No queue that you may monitor",
  });
}

export function queue() {
  const name = place.parameters.queue ?? "";
  const { feed, times, byName } = watchQueues();
  const found = byName.get(name);
  const title = [link(href("queues"), "Queues"), h("span.step", {}, name), found && badges(found)];
  if (feed.data && !found) {
    return [
      heading(title),
      blank("No such queue", `${feed.router} has none of this name that you may monitor.`),
    ];
  }
  return [
    heading(
      title,
      whyButton(`queue:${name}`),
      h("a.button", { href: href("consumers", { filter: `queue:${name}` }) }, "Consumers"),
      found && pauseButton({ name }, name, found.paused),
    ),
    h(
      "div.summary",
      {},
      h(
        "dl.tiles",
        {},
        tile("Depth", count(found?.messages)),
        tile("In /s", rate(found?.inRate)),
        tile("Out /s", rate(found?.outRate)),
        tile("Oldest", span(found?.oldestAgeMs)),
        tile("Consumers", count(found?.consumers)),
        tile("In flight", count(found?.inFlight)),
      ),
      found ? plot(times, found.depths) : h("figure.plot"),
    ),
    browser({ source: { queue: name }, name, depth: found?.messages }),
  ];
}
