// JNDI names, and their copies in directories and files.

/** @import { Name, Replication } from "../core/model.js" */
/** @import { Tone } from "../parts/basics.js" */
/** @import { Column } from "../parts/table.js" */

import { watch } from "../core/feeds.js";
import { adjust, place } from "../core/place.js";
import { badge, button, facts, prose } from "../parts/basics.js";
import { list, numberColumn, proseColumn, textColumn } from "../parts/list.js";

/** Names seldom change, and the list can be long. */
const PERIOD_MS = 15_000;

/** @param {Name} name */
const conflict = ({ claimants }) => (claimants.length ? claimants.join(", ") : undefined);

/** @type {Column<Name>[]} */
const NAMES = [
  textColumn("Name", (name) => name.name, 160, 2),
  textColumn("Type", (name) => name.type, 150),
  textColumn("Address", (name) => name.address, 160, 2),
  textColumn("Router", (name) => name.router, 100),
  textColumn("Source", (name) => name.source, 116),
  {
    title: "Conflict",
    value: conflict,
    show: (name) => name.claimants.length > 0 && badge("warn", name.claimants.join(", ")),
    width: 110,
    grow: 1,
  },
];

export function names() {
  const network = place.parameters.scope === "network";
  const feed = watch("ListNames", { request: { network }, periodMs: PERIOD_MS });
  const missing = feed.data?.flatMap((part) => part.missingRouters) ?? [];
  return list({
    title: "JNDI names",
    feed,
    rows: (parts) => parts.flatMap((part) => part.names),
    columns: NAMES,
    key: (name) => `${name.name} ${name.router} ${name.source}`,
    tools: button("Whole network", () => adjust({ scope: network ? undefined : "network" }), {
      "aria-pressed": network,
    }),
    note: missing.length > 0 && `Without the names of ${missing.join(", ")}: away, or no answer in time.`,
    empty: "No names",
  });
}

/** @type {Record<string, Tone>} */
const TONES = { up: "good", down: "bad", connecting: "warn" };

/** @type {Column<Replication>[]} */
const REPLICATIONS = [
  textColumn("Name", (each) => each.name, 120, 1),
  {
    title: "State",
    value: (each) => each.state,
    show: (each) => badge(TONES[each.state] ?? "plain", each.state),
    width: 116,
  },
  textColumn("Target", (each) => each.target, 160, 2),
  proseColumn("Last error", (each) => each.lastError, 160, 2),
  numberColumn("Entries", (each) => each.entries),
  numberColumn("Clashes", (each) => each.clashes.length),
];

export function replications() {
  return list({
    title: "Replications",
    feed: watch("ListReplications"),
    rows: (answer) => answer.replications,
    columns: REPLICATIONS,
    key: (each) => each.name,
    more: (each) => facts([["Not written", each.clashes.length > 0 && prose(each.clashes.join("\n"))]]),
    empty: "No replications",
  });
}
