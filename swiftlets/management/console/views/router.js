// The details of one router on the map.

/** @import { Edge, Graph, Outage, Site } from "../map/graph.js" */

import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { count, plural, size, span } from "../core/format.js";
import { href } from "../core/place.js";
import { stateOf, toneOf } from "../map/map.js";
import { badge, facts, link, prose } from "../parts/basics.js";
import { details } from "../parts/list.js";

/** @param {Outage} outage */
export function outageText({ from, connector: { url, error, sinceMs } }) {
  const duration = sinceMs === undefined ? "" : ` for ${span(from.nowMs - sinceMs)}`;
  return `${from.name} has dialled ${url}${duration}${error ? `: ${error}` : ""}`;
}

/**
 * @param {Site} site
 * @param {Graph} graph
 */
export function routerDetails(site, graph) {
  const { id, name: router, status } = site;
  const edges = graph.edges.filter((edge) => edge.ends.includes(id) && edge.state !== "unknown");
  const cause = site.error ?? status?.troubles.join("\n");
  const backlogs = (status?.backlogs ?? []).filter((backlog) => backlog.messages > 0);
  return details(
    site.name,
    facts([
      ["State", badge(toneOf(site), stateOf(site))],
      [site.state === "dialled" ? "Address" : "Cause", cause && prose(cause)],
      ["Waiting for it", site.awaited > 0 && plural(site.awaited, "message")],
      ["Round trip", status && id !== session.router && roundTrip(id)],
    ]),
    status &&
      facts([
        ["Version", status.version],
        ["Running for", span(status.nowMs - status.startedMs)],
        [
          "Queues",
          link(
            href("queues", { router }),
            `${count(status.queues)} with ${plural(status.messages, "message")}`,
          ),
        ],
        ["Dead letters", link(href("dead-letters", { router }), count(status.deadLetters))],
        ["Connections", link(href("connections", { router }), count(status.connections))],
      ]),
    backlogs.length > 0 &&
      h(
        "section",
        {},
        h("h3", {}, "To forward"),
        facts(
          backlogs.map(({ target, messages }) => [
            target,
            link(href("outboxes", { router, filter: target }), plural(messages, "message")),
          ]),
        ),
      ),
    edges.length > 0 &&
      h("section", {}, h("h3", {}, "Links"), ...edges.map((edge) => linkEntry(id, edge, graph))),
  );
}

/** @param {string} router */
function roundTrip(router) {
  const { data } = watch("Ping", { router: session.router, request: { router } });
  const hops = data?.hops.map((hop) => {
    const delay = hop.roundTripUs === undefined ? hop.error : `${(hop.roundTripUs / 1000).toFixed(1)} ms`;
    return `${hop.router}: ${delay}`;
  });
  return hops?.join("\n") ?? "…";
}

/**
 * @param {string} id
 * @param {Edge} edge
 * @param {Graph} graph
 */
function linkEntry(id, { ends, state, rates }, { sites, outages }) {
  const here = ends.indexOf(id);
  const peer = ends[1 - here];
  const causes = outages
    .filter(({ from, to }) => ends.includes(from.name) && ends.includes(to))
    .map(outageText);
  const flow = (/** @type {number} */ end) => (rates[end] === undefined ? "–" : `${size(rates[end])}/s`);
  const text = state === "up" ? `Sends ${flow(here)}, receives ${flow(1 - here)}` : "Down";
  return h(
    `a.entry.${state === "up" ? "good" : "bad"}`,
    { key: peer, href: href("network", { row: peer }) },
    h("strong", {}, sites.find((site) => site.id === peer)?.name),
    h("span", {}, prose([text, ...causes].join("\n"))),
  );
}
