// Where a destination's messages wait, and for what, on each router of their way.

/** @import { Finding } from "../core/model.js" */

import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { plural, span } from "../core/format.js";
import { go, href, place } from "../core/place.js";
import { badge, blank, heading, prose, searchForm } from "../parts/basics.js";
import { withoutData } from "../parts/list.js";

const PERIOD_MS = 5000;

export function why() {
  const { address = "" } = place.parameters;
  const field = {
    value: address,
    placeholder: "orders, orders@hq or topic:sales.eu",
    "aria-label": "Address",
    "data-key": "/",
    "data-first": !address,
  };
  const form = searchForm(
    field,
    (text) => go(href("why", { address: text })),
    h("button.primary", {}, "Ask"),
  );
  const help = "Name a queue, a topic or an alias. The answer follows its messages from router to router.";
  return [heading("Why is it stuck?"), form, address ? answer(address) : blank("Where is my message?", help)];
}

/** @param {string} address */
function answer(address) {
  const feed = watch("Why", { request: { address }, periodMs: PERIOD_MS });
  if (!feed.data) return withoutData(feed);
  return h(
    "section.answer",
    {},
    h("h2", {}, feed.data.address),
    h("ol.way", {}, feed.data.findings.map(finding)),
  );
}

/** @param {Finding} finding */
function finding({ router, cause, text, advice, inTheWay, messages, oldestAgeMs }) {
  const tone = inTheWay ? "bad" : cause === "ok" ? "good" : "plain";
  const waiting = [
    messages > 0 && plural(messages, "message"),
    oldestAgeMs !== undefined && `, the oldest for ${span(oldestAgeMs)}`,
  ];
  return h(
    `li.${tone}`,
    {},
    h(
      "header",
      {},
      h("strong", {}, router),
      badge(tone, cause.replaceAll("-", " ")),
      h("span.note", {}, waiting),
    ),
    h("p", {}, prose(text)),
    advice && h("p.note", {}, prose(advice)),
  );
}
