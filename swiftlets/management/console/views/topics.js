// Topics, their subscriptions, and the messages of one subscription.

/** @import { Subscription, Topic } from "../core/model.js" */
/** @import { Tone } from "../parts/basics.js" */
/** @import { Column } from "../parts/table.js" */

import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { count, size, span } from "../core/format.js";
import { go, href, place } from "../core/place.js";
import { badge, blank, heading, link, tile, whyButton } from "../parts/basics.js";
import { list, numberColumn, textColumn } from "../parts/list.js";
import { handOverButton, pauseButton } from "./changes.js";
import { browser } from "./messages.js";

/** @type {Column<Topic>[]} */
const TOPICS = [
  textColumn("Name", (topic) => topic.name, 170, 2),
  textColumn("Reach", (topic) => (topic.global ? "network" : "this router"), 110),
  textColumn("Wanted by", (topic) => topic.routers.join(", "), 140, 2),
  numberColumn("Subscriptions", (topic) => topic.subscriptions),
  numberColumn("Messages", (topic) => topic.messages),
];

export function topics() {
  return list({
    title: "Topics",
    feed: watch("ListTopics"),
    rows: (answer) => answer.topics,
    columns: TOPICS,
    key: (topic) => topic.name,
    more: (topic) => h("div.tools", {}, whyButton(`topic:${topic.name}`)),
    empty: "No topics",
  });
}

/**
 * @param {Subscription} subscription
 * @returns {[Tone, string]}
 */
function state({ slow, paused, consumers, unattendedMs }) {
  if (paused) return ["warn", "paused"];
  if (slow) return ["bad", "slow"];
  if (consumers > 0) return ["good", "attended"];
  return ["warn", `unattended ${span(unattendedMs)}`.trim()];
}

/** @param {Subscription} subscription */
const kind = ({ durable, shared }) =>
  [shared && "shared", durable ? "durable" : "plain"].filter(Boolean).join(" ");

/** @type {Column<Subscription>[]} */
const SUBSCRIPTIONS = [
  textColumn("Topic", (each) => each.pattern, 120, 2),
  textColumn("Name", (each) => each.name, 100, 1),
  textColumn("Client id", (each) => each.clientId, 100, 1),
  textColumn("Kind", kind, 116),
  textColumn("Selector", (each) => each.selector, 100, 2),
  { title: "State", value: (each) => state(each)[1], show: (each) => badge(...state(each)), width: 176 },
  numberColumn("Depth", (each) => each.messages),
  numberColumn("Oldest", (each) => each.oldestAgeMs, span),
];

export function subscriptions() {
  return list({
    title: "Subscriptions",
    feed: watch("ListSubscriptions"),
    rows: (answer) => answer.subscriptions,
    columns: SUBSCRIPTIONS,
    key: (each) => each.id,
    open: (each) => go(href("subscription", { subscription: each.id })),
    empty: "No subscription that you may monitor",
  });
}

export function subscription() {
  const id = place.parameters.subscription ?? "";
  const feed = watch("ListSubscriptions");
  const found = feed.data?.subscriptions.find((each) => each.id === id);
  const name = found?.name ?? `subscription ${id}`;
  const title = [
    link(href("subscriptions"), "Subscriptions"),
    h("span.step", {}, name),
    found && badge(...state(found)),
  ];
  if (feed.data && !found) return [heading(title), blank("No such subscription", "It may have ended.")];
  const about = found && [
    `A ${kind(found)} subscription to ${found.pattern}`,
    found.clientId && ` of client ${found.clientId}`,
    found.selector && `, where ${found.selector}`,
  ];
  return [
    heading(
      title,
      found && [
        whyButton(`topic:${found.pattern}`),
        found.durable && handOverButton(id, name),
        pauseButton({ subscription: id }, name, found.paused),
      ],
    ),
    h("p.note", {}, about),
    h(
      "dl.tiles",
      {},
      tile("Depth", count(found?.messages)),
      tile("Size", size(found?.bytes)),
      tile("Oldest", span(found?.oldestAgeMs)),
      tile("Consumers", count(found?.consumers)),
      tile("In flight", count(found?.inFlight)),
    ),
    browser({ source: { subscription: id }, name, depth: found?.messages }),
  ];
}
