// What a router holds for other routers, and what it has discarded.

/** @import { Lane, ParkedLane } from "../core/model.js" */
/** @import { Column } from "../parts/table.js" */

import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { size, span } from "../core/format.js";
import { ago, whyButton } from "../parts/basics.js";
import { list, numberColumn, proseColumn, textColumn } from "../parts/list.js";

/** @param {Lane | ParkedLane} lane */
const destination = ({ queue, target }) =>
  queue === undefined ? `topics for ${target}` : `${queue}@${target}`;

/** @param {Lane | ParkedLane} lane */
const tools = (lane) =>
  lane.queue !== undefined && h("div.tools", {}, whyButton(`queue:${destination(lane)}`));

/** @type {Column<Lane>[]} */
const LANES = [
  textColumn("Destination", destination, 150, 1),
  textColumn("Mode", (lane) => (lane.persistent ? "persistent" : "non-persistent"), 120),
  proseColumn("Waits for", (lane) => lane.waitingFor, 160, 4),
  numberColumn("Messages", (lane) => lane.messages),
  numberColumn("Parked", (lane) => lane.parked),
  numberColumn("Size", (lane) => lane.bytes, size),
  numberColumn("Oldest", (lane) => lane.oldestAgeMs, span),
  numberColumn("Acknowledged", (lane) => lane.lastAcknowledgedMs, ago),
];

export function outboxes() {
  return list({
    title: "Outboxes",
    feed: watch("ListLanes"),
    rows: (answer) => answer.lanes,
    columns: LANES,
    key: (lane) => `${destination(lane)} ${lane.persistent}`,
    more: tools,
    empty: "Nothing waits for another router",
  });
}

/** @type {Column<ParkedLane>[]} */
const PARKED = [
  textColumn("Destination", destination, 150, 1),
  textColumn("From", (lane) => lane.origin, 110),
  proseColumn("Waits for", (lane) => lane.waitingFor, 160, 4),
  numberColumn("Messages", (lane) => lane.messages),
  numberColumn("Size", (lane) => lane.bytes, size),
];

export function parked() {
  return list({
    title: "Parked",
    feed: watch("ListParked"),
    rows: (answer) => answer.lanes,
    columns: PARKED,
    key: (lane) => `${destination(lane)} ${lane.origin}`,
    more: tools,
    empty: "No other router's messages are parked here",
  });
}

export function drops() {
  return list({
    title: "Drops",
    note: "The messages that this router has discarded since it started.",
    feed: watch("ListDrops"),
    rows: (answer) => answer.drops,
    columns: [
      textColumn("Reason", (drop) => drop.reason, 240, 1),
      numberColumn("Messages", (drop) => drop.messages),
    ],
    key: (drop) => drop.reason,
    sort: "-messages",
    empty: "Nothing has been discarded",
  });
}
