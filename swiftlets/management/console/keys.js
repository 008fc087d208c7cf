// The keys that work everywhere. An element with `data-key` is focused or pressed by that key.

import { h } from "./core/dom.js";
import { refreshAll } from "./core/feeds.js";
import { go, href } from "./core/place.js";
import { focus } from "./core/screen.js";
import { ask } from "./parts/dialog.js";
import { VIEWS } from "./views/index.js";

const GENERAL = [
  ["/", "Filter or search"],
  ["↓ ↑", "Next or previous row; also j, k"],
  ["Enter", "Open the row"],
  ["Space", "Mark the message"],
  ["Esc", "Close, or leave the field"],
  ["r", "Choose a router"],
  [".", "Refresh now"],
  ["?", "This help"],
];

/** Puts the focus where work in the view begins. */
export function focusView() {
  focus("main");
  focus("main .table, main [data-first]");
}

export function showKeys() {
  /** @param {string[][]} pairs */
  const column = (pairs) =>
    h(
      "dl",
      {},
      ...pairs.map(([keys, effect]) => h("div", {}, h("dt", {}, h("kbd", {}, keys)), h("dd", {}, effect))),
    );
  const places = VIEWS.map((view) => [`g ${view.key}`, view.title]);
  ask({ title: "Keys", text: h("div.keys", {}, column(GENERAL), column(places)) });
}

export function listenForKeys() {
  let isGoing = false;
  /** @param {KeyboardEvent} event */
  const isHandled = ({ key, target }) => {
    const wasGoing = isGoing;
    isGoing = false;
    if (target instanceof Element && target.matches("input, select")) {
      if (key === "Escape") focusView();
      return key === "Escape";
    }
    const view = wasGoing && VIEWS.find((each) => each.key === key);
    const owner = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (view) go(href(view.id));
    else if (key === "g") isGoing = true;
    else if (key === "?") showKeys();
    else if (key === ".") refreshAll();
    else if (owner instanceof HTMLButtonElement) owner.click();
    else if (owner instanceof HTMLElement) owner.focus();
    else return false;
    return true;
  };
  /** @param {KeyboardEvent} event */
  const listen = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (!isHandled(event)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("keydown", listen, { capture: true });
}
