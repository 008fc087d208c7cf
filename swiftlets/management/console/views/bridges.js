// Local and foreign bridges, and why any does not work.

/** @import { Bridge } from "../core/model.js" */
/** @import { Tone } from "../parts/basics.js" */
/** @import { Column } from "../parts/table.js" */

import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { count, span } from "../core/format.js";
import { ago, badge, facts, whyButton } from "../parts/basics.js";
import { list, numberColumn, proseColumn, textColumn } from "../parts/list.js";

/** @type {Record<string, Tone>} */
const TONES = { running: "good", degraded: "bad", connecting: "warn" };

/** @type {Column<Bridge>[]} */
const COLUMNS = [
  textColumn("Name", (bridge) => bridge.name, 130, 1),
  {
    title: "State",
    value: (bridge) => bridge.state,
    show: (bridge) => badge(TONES[bridge.state] ?? "plain", bridge.state),
    width: 124,
  },
  textColumn("Mode", (bridge) => bridge.mode, 84),
  textColumn("Other side", (bridge) => bridge.other, 130, 2),
  proseColumn("Cause", (bridge) => bridge.cause, 140, 2),
  numberColumn("Waiting", (bridge) => bridge.waiting),
  numberColumn("Oldest", (bridge) => bridge.oldestAgeMs, span),
  numberColumn("Acknowledged", (bridge) => bridge.lastAcknowledgedMs, ago),
];

/** @param {Bridge} bridge */
export const bridgeKey = ({ name, mode, other }) => `${name} ${mode} ${other}`;

export function bridges() {
  return list({
    title: "Bridges",
    feed: watch("ListBridges"),
    rows: (answer) => answer.bridges,
    columns: COLUMNS,
    key: bridgeKey,
    more: (bridge) => [
      facts([
        ["This side", bridge.local],
        ["Driver", bridge.driver],
        ["Sent", count(bridge.sent)],
        ["Fetched", count(bridge.fetched)],
      ]),
      bridge.local && h("div.tools", {}, whyButton(bridge.local)),
    ],
    empty: "No bridges",
  });
}
