// The whole network at a glance, as the router that serves the page sees it.

/** @import { Content } from "../core/dom.js" */
/** @import { Graph } from "../map/graph.js" */

import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { count, rate, sum } from "../core/format.js";
import { place } from "../core/place.js";
import { derive } from "../core/screen.js";
import { graphOf } from "../map/graph.js";
import { map } from "../map/map.js";
import { heading, tile } from "../parts/basics.js";
import { withoutData } from "../parts/list.js";
import { attention } from "./attention.js";
import { routerDetails } from "./router.js";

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
    tile("In /s", flow("inRate")),
    tile("Out /s", flow("outRate")),
    tile("Queued", count(sum(sites, (site) => site.status?.messages))),
    tile("To forward", count(sum(sites, (site) => site.holds))),
    tile("Dead letters", count(dead), dead > 0 && "warn"),
  );
}
