// The buttons that change something. Each first asks a question that says exactly what, and on which router.

/** @import { Content } from "../core/dom.js" */
/** @import { Changed, Source } from "../core/model.js" */
/** @import { Outcome } from "../parts/dialog.js" */

import { call, chosenRouter } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, plural } from "../core/format.js";
import { button } from "../parts/basics.js";
import { ask, perform } from "../parts/dialog.js";

/**
 * @param {{ source: Source, name: string, hasDead: boolean }} subject
 * @param {{ selector: string, numbers: string[], depth?: number }} scope Without numbers, all that match.
 * @param {boolean} isPossible
 * @param {boolean} [isOpened] The scope is the message whose details are shown.
 */
export function changeButtons({ source, name, hasDead }, { selector, numbers, depth }, isPossible, isOpened) {
  const router = chosenRouter();
  const selection = { ...source, selector, numbers };
  const everything = selector ? "all matching" : "all";
  const suffix = isOpened ? "" : ` ${numbers.length ? `${count(numbers.length)} marked` : everything}`;
  const what = numbers.length ? plural(numbers.length, "message") : `${everything} messages`;
  const extent = [
    selector && !numbers.length && h("pre", {}, selector),
    !selector &&
      !numbers.length &&
      depth !== undefined &&
      h("p", {}, `It holds ${plural(depth, "message")}.`),
  ];
  /** @type {(verb: string, effect: string) => { title: string, text: Content }} */
  const question = (verb, effect) => ({
    title: `${verb} ${what} of ${name} on ${router}?`,
    text: [extent, h("p", {}, `${effect} Messages that are with a consumer stay.`)],
  });

  const replay = () =>
    ask({
      ...question("Replay", "Each goes back to the destination that it was for."),
      act: {
        verb: "Replay",
        run: async () => outcome("Replayed", await call(router, "ReplayMessages", { selection })),
      },
    });
  const move = () =>
    ask({
      ...question("Move", "They leave in their order."),
      field: { label: "To", placeholder: "orders, orders@hq or topic:sales.eu" },
      act: {
        verb: "Move",
        run: async (to) => outcome("Moved", await call(router, "MoveMessages", { selection, to })),
      },
    });
  const purge = () =>
    ask({
      ...question("Purge", "This cannot be undone."),
      act: {
        verb: "Purge",
        isDestructive: true,
        run: async () => outcome("Purged", await call(router, "PurgeMessages", { selection })),
      },
    });
  return [
    hasDead && button(`Replay${suffix}…`, isPossible && replay, { class: "primary" }),
    button(`Move${suffix}…`, isPossible && move),
    button(`Purge${suffix}…`, isPossible && purge, { class: "risky" }),
  ];
}

/**
 * @param {string} subscription The id of a durable one.
 * @param {string} name
 */
export function handOverButton(subscription, name) {
  const router = chosenRouter();
  /** @param {string} toRouter */
  const run = async (toRouter) =>
    outcome("Handed over", await call(router, "MoveMessages", { selection: { subscription }, toRouter }));
  return button("Hand over…", () =>
    ask({
      title: `Hand over all messages of ${name} on ${router}?`,
      text: [
        h(
          "p",
          {},
          "For a subscriber that has moved: they go to its subscription of the same name on another router.",
        ),
        h("p", {}, "If that router has no such subscription, they become dead letters there."),
      ],
      field: { label: "Router", placeholder: "" },
      act: { verb: "Hand over", run },
    }),
  );
}

/**
 * @param {{ name: string } | { subscription: string }} target
 * @param {string} name
 * @param {boolean} isPaused
 */
export function pauseButton(target, name, isPaused) {
  const router = chosenRouter();
  /** @returns {Promise<Outcome>} */
  const run = async () => {
    await call(router, "PauseQueue", { ...target, paused: !isPaused });
    return { tone: "good", text: `${isPaused ? "Resumed" : "Paused"} ${name} on ${router}.` };
  };
  if (isPaused) return button("Resume", () => perform(run));
  const text = "It goes on taking messages, but delivers none until it is resumed, not even after a restart.";
  return button("Pause…", () =>
    ask({ title: `Pause ${name} on ${router}?`, text, act: { verb: "Pause", run } }),
  );
}

/**
 * @param {string} done
 * @param {Changed} changed
 * @returns {Outcome}
 */
function outcome(done, { messages, kept, reasons, stopped }) {
  const text = `${done} ${plural(messages, "message")}.`;
  if (kept === 0 && !stopped) return { tone: messages ? "good" : "warn", text };
  return {
    tone: "warn",
    text: [`${text} ${stopped ? "The rest" : count(kept)} stayed:`, ...reasons].join("\n"),
  };
}
