// The messages of `dlq`. Another dead-letter queue offers the same on its own page.

import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { count } from "../core/format.js";
import { heading } from "../parts/basics.js";
import { browser } from "./messages.js";

export function deadLetters() {
  const depth = watch("GetStatus").data?.deadLetters;
  return [
    heading(["Dead letters", h("small", {}, count(depth))]),
    browser({ source: { queue: "dlq" }, name: "dlq", depth, isDead: true }),
  ];
}
