// What is wrong in the network, the worst first, each with a link to where there is more about it.

/** @import { Status } from "../core/model.js" */
/** @import { Graph, Site } from "../map/graph.js" */
/** @import { Tone } from "../parts/basics.js" */
/** @typedef {{ tone: Tone, title: string, text?: string, address: string, key?: string }} Item */

import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { plural, span } from "../core/format.js";
import { href } from "../core/place.js";
import { isStuck } from "../map/graph.js";
import { blank, prose } from "../parts/basics.js";
import { bridgeKey } from "./bridges.js";
import { outageText } from "./router.js";

/** The survey has no bridges, so they take a call to each router. */
const BRIDGES_PERIOD_MS = 15_000;
const ALL_IS_WELL = "Routers, links and bridges are up, no outbox is stuck, and there are no dead letters.";

/** @param {Graph} graph */
export function attention(graph) {
  const statuses = graph.sites.flatMap((site) => site.status ?? []);
  const items = [
    ...graph.sites.flatMap(routerItems),
    ...linkItems(graph),
    ...statuses.flatMap(bridgeItems),
    ...statuses.flatMap(backlogItems),
    ...statuses.flatMap(deadLetterItems),
  ];
  const entries = items.map(({ tone, title, text, address, key }) =>
    h(
      `a.entry.${tone}`,
      { key: `${address} ${key}`, href: address },
      h("strong", {}, title),
      h("span", {}, prose(text)),
    ),
  );
  return h(
    "aside.panel",
    { "aria-label": "Needs attention" },
    h("header", {}, h("h2", {}, "Needs attention")),
    entries.length ? entries : blank("Nothing", ALL_IS_WELL),
  );
}

/** @type {(site: Site) => Item[]} */
function routerItems({ id, name, state, status, error }) {
  const address = href("network", { row: id });
  if (state === "away") return [{ tone: "bad", title: `${name} is away`, address }];
  if (state === "unknown") return [{ tone: "plain", title: `${name} gives no status`, text: error, address }];
  const text = status?.troubles.join("\n");
  return text ? [{ tone: "bad", title: `${name} is in trouble`, text, address }] : [];
}

/** @type {(graph: Graph) => Item[]} */
function linkItems({ sites, edges, outages }) {
  const nameOf = (/** @type {string} */ id) => sites.find((site) => site.id === id)?.name;
  return edges.flatMap(({ id, ends, state }) => {
    const causes = outages.filter(({ from, to }) => ends.includes(from.name) && ends.includes(to));
    // One of two connectors between the same routers can fail while the link is up.
    if (state !== "down" && causes.length === 0) return [];
    return {
      tone: "bad",
      title: `Link ${ends.map(nameOf).join(" – ")} ${state === "down" ? "is down" : "has a connector down"}`,
      text: causes.map(outageText).join("\n") || "The router that dials it gives no cause.",
      address: href("network", { row: causes[0]?.from.name ?? ends[0] }),
      key: id,
    };
  });
}

/** @type {(status: Status) => Item[]} */
function bridgeItems({ name: router }) {
  const { data } = watch("ListBridges", { router, periodMs: BRIDGES_PERIOD_MS, isOptional: true });
  const degraded = data?.bridges.filter((bridge) => bridge.state === "degraded") ?? [];
  return degraded.map((bridge) => ({
    tone: "bad",
    title: `Bridge ${bridge.name} on ${router} is degraded`,
    text: bridge.cause,
    address: href("bridges", { router, row: bridgeKey(bridge) }),
  }));
}

/** @type {(status: Status) => Item[]} */
function backlogItems({ name: router, backlogs }) {
  return backlogs.filter(isStuck).map(({ target, messages, oldestAgeMs }) => ({
    tone: "warn",
    title: `${router} holds ${plural(messages, "message")} for ${target}`,
    text: `The oldest has waited ${span(oldestAgeMs)}.`,
    address: href("outboxes", { router, filter: target }),
  }));
}

/** @type {(status: Status) => Item[]} */
function deadLetterItems({ name: router, deadLetters }) {
  const title = `${router} has ${plural(deadLetters, "dead letter")}`;
  return deadLetters > 0 ? [{ tone: "warn", title, address: href("dead-letters", { router }) }] : [];
}
