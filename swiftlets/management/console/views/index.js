// Every view, in the order of the menu.

/** @import { Content } from "../core/dom.js" */
/** @import { Status } from "../core/model.js" */

import { stuckAt } from "../map/graph.js";
import { bridges } from "./bridges.js";
import { connections, consumers } from "./clients.js";
import { deadLetters } from "./dead-letters.js";
import { names, replications } from "./names.js";
import { network } from "./network.js";
import { drops, outboxes, parked } from "./outboxes.js";
import { queue, queues } from "./queues.js";
import { subscription, subscriptions, topics } from "./topics.js";
import { why } from "./why.js";

/**
 * @typedef {object} View
 * @property {string} id Its part of the address.
 * @property {string} title
 * @property {string} key Pressed after `g`.
 * @property {() => Content} draw
 * @property {{ id: string, draw: () => Content }} [item] The view of one of its rows.
 * @property {(status: Status) => number} [tally] A number for the menu.
 */

/** @type {Array<[string, View[]]>} */
export const MENU = [
  [
    "",
    [
      { id: "network", title: "Network", key: "n", draw: network },
      { id: "why", title: "Why is it stuck?", key: "w", draw: why },
    ],
  ],
  [
    "Messages",
    [
      { id: "queues", title: "Queues", key: "q", draw: queues, item: { id: "queue", draw: queue } },
      { id: "topics", title: "Topics", key: "t", draw: topics },
      {
        id: "subscriptions",
        title: "Subscriptions",
        key: "s",
        draw: subscriptions,
        item: { id: "subscription", draw: subscription },
      },
      {
        id: "dead-letters",
        title: "Dead letters",
        key: "d",
        draw: deadLetters,
        tally: (status) => status.deadLetters,
      },
      { id: "drops", title: "Drops", key: "x", draw: drops },
    ],
  ],
  [
    "Forwarding",
    [
      { id: "outboxes", title: "Outboxes", key: "o", draw: outboxes, tally: stuckAt },
      { id: "parked", title: "Parked", key: "p", draw: parked },
      { id: "bridges", title: "Bridges", key: "b", draw: bridges },
    ],
  ],
  [
    "Clients",
    [
      { id: "connections", title: "Connections", key: "c", draw: connections },
      { id: "consumers", title: "Consumers", key: "u", draw: consumers },
      { id: "names", title: "JNDI names", key: "j", draw: names },
      { id: "replications", title: "Replications", key: "r", draw: replications },
    ],
  ],
];

export const VIEWS = MENU.flatMap(([, views]) => views);

/** @param {string} id Of a view, or of its item. */
export const viewOf = (id) => VIEWS.find((view) => view.id === id || view.item?.id === id);
