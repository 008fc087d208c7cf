// The whole network at a glance, as the router that serves the page sees it.

/** @import { Content } from "../core/dom.js" */
/** @import { Graph } from "../map/graph.js" */
/** @import { Tone } from "../parts/basics.js" */

import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { count, plural, rate, span, sum } from "../core/format.js";
import { href, place } from "../core/place.js";
import { derive } from "../core/screen.js";
import { graphOf } from "../map/graph.js";
import { map } from "../map/map.js";
import { blank, heading, prose, tile } from "../parts/basics.js";
import { withoutData } from "../parts/list.js";
import { outageText, routerDetails } from "./router.js";

/** A younger backlog is just messages on their way. */
const STUCK_MS = 10_000;

export function network() {
  const feed = watch("SurveyNetwork", { router: session.router });
  const known = watch("ListRouters", { router: session.router }).data;
  const { data, previous } = feed;
  if (!data) return [heading("Network"), withoutData(feed)];
  const graph = derive("graph", [data, known], () =>
    graphOf(data.routers, previous?.routers ?? [], known?.routers ?? []),
  );
  const chosen = graph.sites.find((site) => site.id === place.parameters.row);
  return [
    heading(["Network", h("small", {}, `as ${session.router} sees it`)]),
    totals(graph),
    h("div.split", {}, map(graph, chosen?.id), chosen ? routerDetails(chosen, graph) : attention(graph)),
  ];
}

/** @param {Graph} graph */
function totals({ sites, edges }) {
  const routers = sites.filter((site) => site.state !== "dialled");
  const links = edges.filter((edge) => edge.state !== "unknown");
  /** @type {(label: string, all: Array<{ state: string }>) => Content} */
  const share = (label, all) => {
    const up = all.filter((each) => each.state === "up").length;
    return tile(label, `${up} of ${all.length}`, up < all.length && "bad");
  };
  /** @param {"inRate" | "outRate"} field */
  const flow = (field) =>
    sites.some((site) => site[field] !== undefined) ? rate(sum(sites, (site) => site[field])) : "";
  const dead = sum(sites, (site) => site.status?.deadLetters);
  return h(
    "dl.tiles",
    {},
    share("Routers up", routers),
    share("Links up", links),
    tile("Messages in /s", flow("inRate")),
    tile("Messages out /s", flow("outRate")),
    tile("Queued", count(sum(sites, (site) => site.status?.messages))),
    tile("To forward", count(sum(sites, (site) => site.holds))),
    tile("Dead letters", count(dead), dead > 0 && "warn"),
  );
}

/** @param {Graph} graph */
function attention({ sites, edges, outages }) {
  /** @type {Array<{ tone: Tone, title: string, text?: string, address: string, key?: string }>} */
  const items = [];
  const onMap = (/** @type {string} */ row) => href("network", { row });
  for (const { id, name, state, status, error } of sites) {
    if (state === "away")
      items.push({ tone: "bad", title: `${name} is away`, text: error, address: onMap(id) });
    if (state === "unknown") {
      items.push({ tone: "plain", title: `${name} gives no status`, text: error, address: onMap(id) });
    }
    for (const text of status?.troubles ?? []) {
      items.push({ tone: "bad", title: `${name} is in trouble`, text, address: onMap(id), key: text });
    }
  }
  for (const outage of outages) {
    const { from, to, connector } = outage;
    const title = `Link ${from.name} – ${sites.find((site) => site.id === to)?.name} is down`;
    items.push({
      tone: "bad",
      title,
      text: outageText(outage),
      address: onMap(from.name),
      key: connector.name,
    });
  }
  for (const { ends } of edges.filter((edge) => edge.state === "down")) {
    if (outages.some(({ from, to }) => ends.includes(from.name) && ends.includes(to))) continue;
    const text = "The router that dials it gives no cause.";
    items.push({
      tone: "bad",
      title: `Link ${ends.join(" – ")} is down`,
      text,
      address: onMap(ends[0]),
      key: ends[1],
    });
  }
  for (const { name: router, backlogs, deadLetters } of sites.flatMap((site) => site.status ?? [])) {
    for (const { target, messages, oldestAgeMs = 0 } of backlogs) {
      const isAway = sites.some((site) => site.id === target && site.state === "away");
      if (messages === 0 || (oldestAgeMs < STUCK_MS && !isAway)) continue;
      const title = `${router} holds ${plural(messages, "message")} for ${target}`;
      const address = href("outboxes", { router, filter: target });
      items.push({ tone: "warn", title, text: `The oldest has waited ${span(oldestAgeMs)}.`, address });
    }
    if (deadLetters > 0) {
      const title = `${router} has ${plural(deadLetters, "dead letter")}`;
      items.push({ tone: "warn", title, address: href("dead-letters", { router }) });
    }
  }
  const entries = items.map(({ tone, title, text, address, key = "" }) =>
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
    entries.length
      ? entries
      : blank("Nothing", "Every router and link is up, no outbox is stuck, and no letter is dead."),
  );
}
