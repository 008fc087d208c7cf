// Who is connected, and what they consume.

/** @import { Connection, Consumer } from "../core/model.js" */
/** @import { Column } from "../parts/table.js" */

import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { href } from "../core/place.js";
import { ago, whyButton } from "../parts/basics.js";
import { list, numberColumn, textColumn } from "../parts/list.js";

/** @type {Column<Consumer & { key: string }>[]} */
const CONSUMERS = [
  textColumn("Address", (consumer) => consumer.address, 160, 2),
  textColumn("Kind", (consumer) => (consumer.browser ? "browser" : "consumer"), 96),
  textColumn("Subscription", (consumer) => consumer.subscription, 120, 1),
  textColumn("Client id", (consumer) => consumer.clientId, 110, 1),
  textColumn("Selector", (consumer) => consumer.selector, 110, 2),
  numberColumn("Credit", (consumer) => consumer.credit),
  numberColumn("In flight", (consumer) => consumer.inFlight),
];

/**
 * Consumers have no ids, so those that are alike are told apart by their order.
 * @param {Consumer[]} all
 */
function withKeys(all) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  return all.map((consumer) => {
    const kind = `${consumer.address} ${consumer.connection ?? ""}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return { ...consumer, key: `${kind} ${counts.get(kind)}` };
  });
}

export function consumers() {
  return list({
    title: "Consumers",
    feed: watch("ListConsumers"),
    rows: (answer) => withKeys(answer.consumers),
    columns: CONSUMERS,
    key: (consumer) => consumer.key,
    more: ({ address, connection }) =>
      h(
        "div.tools",
        {},
        whyButton(address),
        connection && h("a.button", { href: href("connections", { row: connection }) }, "Connection"),
      ),
    empty: "No consumers",
  });
}

/** @type {Column<Connection>[]} */
const CONNECTIONS = [
  textColumn("Peer", (connection) => connection.peer, 170, 1),
  textColumn("Protocol", ({ protocol, tls }) => (tls ? `${protocol} over TLS` : protocol), 130),
  textColumn("User", (connection) => connection.user, 110, 1),
  textColumn("Client id", (connection) => connection.clientId, 140, 2),
  { ...numberColumn("Opened", (/** @type {Connection} */ each) => each.sinceMs, ago), width: 140 },
];

export function connections() {
  return list({
    title: "Connections",
    feed: watch("ListConnections"),
    rows: (answer) => answer.connections,
    columns: CONNECTIONS,
    key: (connection) => connection.id,
    empty: "No client is connected",
  });
}
