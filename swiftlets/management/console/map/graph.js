// Turns the routers' own reports into one picture of the network.

/** @import { Backlog, Connector, Router, Status, SurveyedRouter } from "../core/model.js" */

import { GAP_MS } from "../core/depths.js";
import { perSecond, sum } from "../core/format.js";

/**
 * @typedef {object} Site A router, or an address that a connector dials in vain and that names no router yet.
 * @property {string} id
 * @property {string} name
 * @property {string} state As the survey has it, or `dialled`.
 * @property {Status} [status]
 * @property {string} [error]
 * @property {number} [inRate]
 * @property {number} [outRate]
 * @property {number} holds Messages that wait there for other routers.
 * @property {number} awaited Messages that wait elsewhere for it.
 *
 * @typedef {object} Edge
 * @property {string} id
 * @property {[string, string]} ends
 * @property {"up" | "down" | "unknown"} state
 * @property {[number?, number?]} rates The bytes of messages that each end sends in a second.
 *
 * @typedef {{ from: Status, to: string, connector: Connector }} Outage
 * @typedef {{ sites: Site[], edges: Edge[], outages: Outage[] }} Graph
 */

/** A younger backlog is just messages on their way. */
const STUCK_MS = 5000;

/** @param {Backlog} backlog */
export const isStuck = ({ oldestAgeMs = 0 }) => oldestAgeMs >= STUCK_MS;

/** @param {Status | undefined} status */
export const stuckAt = (status) => sum(status?.backlogs.filter(isStuck) ?? [], (backlog) => backlog.messages);

/** The links that this page has seen, so that one that breaks stays on the map. @type {Map<string, [string, string]>} */
const seen = new Map();

/**
 * @param {SurveyedRouter[]} survey
 * @param {SurveyedRouter[]} earlier
 * @param {Router[]} known
 * @returns {Graph}
 */
export function graphOf(survey, earlier, known) {
  const backlogs = survey.flatMap((router) => router.status?.backlogs ?? []);
  /** @type {Map<string, Site>} */
  const sites = new Map();
  /** @type {Map<string, Edge>} */
  const edges = new Map();
  /** @type {Outage[]} */
  const outages = [];

  /** @type {(one: string, other: string, state: Edge["state"]) => Edge} */
  const join = (one, other, state) => {
    const ends = /** @type {[string, string]} */ ([one, other].sort());
    const edge = edges.get(ends.join(" ")) ?? { id: ends.join(" "), ends, state, rates: [] };
    edges.set(edge.id, edge);
    seen.set(edge.id, ends);
    return edge;
  };

  for (const { name, state, status, error } of survey) {
    const before = earlier.find((router) => router.name === name)?.status;
    /** @param {(status: Status) => number} counter */
    const rateOf = (counter) =>
      status && before?.startedMs === status.startedMs && status.nowMs - before.nowMs < GAP_MS
        ? perSecond(counter(before), counter(status), status.nowMs - before.nowMs)
        : undefined;
    sites.set(name, {
      ...{ id: name, name, state, status, error },
      inRate: rateOf((each) => each.enqueued),
      outRate: rateOf((each) => each.dequeued),
      holds: sum(status?.backlogs ?? [], (backlog) => backlog.messages),
      awaited: sum(backlogs, (backlog) => (backlog.target === name ? backlog.messages : 0)),
    });
    for (const { peer } of status?.links ?? []) {
      const edge = join(name, peer, "up");
      edge.rates[edge.ends.indexOf(name)] = rateOf(({ links }) =>
        sum(links, (link) => (link.peer === peer ? link.bytesSent - link.controlBytesSent : 0)),
      );
    }
  }

  // Between routers that give no status, as for want of a grant, the routes still tell of links.
  for (const { name, path } of known) {
    const ends = [name, path.at(-2) ?? ""];
    if (ends.every((end) => sites.get(end)?.state === "unknown")) join(name, ends[1], "up");
  }

  for (const from of survey.flatMap((router) => router.status ?? [])) {
    for (const connector of from.connectors.filter((each) => each.peer === undefined)) {
      const { name, url, lastPeer } = connector;
      const to = [lastPeer, name].find((peer) => peer && peer !== from.name && sites.has(peer)) ?? url;
      if (!sites.has(to)) sites.set(to, { id: to, name, state: "dialled", error: url, holds: 0, awaited: 0 });
      join(from.name, to, "down");
      outages.push({ from, to, connector });
    }
  }

  for (const [id, ends] of seen) {
    if (ends.some((end) => !sites.has(end))) seen.delete(id);
    else join(...ends, ends.some((end) => sites.get(end)?.status) ? "down" : "unknown");
  }
  // A neighbour can be missing from the survey, if a route filter hides it.
  for (const edge of edges.values()) {
    for (const id of edge.ends.filter((end) => !sites.has(end))) {
      const error = `${survey[0].name} has no route to it`;
      sites.set(id, { id, name: id, state: "unknown", error, holds: 0, awaited: 0 });
    }
  }
  // One that was already away when the page opened goes beside the router through which it was last reached.
  for (const { name, reachable, via } of known) {
    const isPlaced = [...edges.values()].some((edge) => edge.ends.includes(name));
    if (reachable || isPlaced || !sites.has(name)) continue;
    const beside = via && sites.has(via) ? via : survey[0].name;
    const ends = /** @type {[string, string]} */ ([name, beside].sort());
    edges.set(ends.join(" "), { id: ends.join(" "), ends, state: "unknown", rates: [] });
  }

  /** @type {(one: { id: string }, other: { id: string }) => number} */
  const byId = (one, other) => one.id.localeCompare(other.id, "en", { numeric: true });
  return { sites: [...sites.values()].sort(byId), edges: [...edges.values()].sort(byId), outages };
}
