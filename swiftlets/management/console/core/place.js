// Where the operator is. All of it is in the address, as in `#/queues?router=shop&filter=orders`, so it can be shared.

import { forgetAll, redraw } from "./screen.js";

/** @typedef {Record<string, string | undefined>} Parameters */

/** Browsers limit how often a page may rewrite its address, and a held key would exceed that. */
const REWRITE_DELAY_MS = 120;

export const place = { view: "", parameters: /** @type {Parameters} */ ({}) };

let rewrite = 0;

export function followAddress() {
  addEventListener("popstate", readAddress);
  // The history must have the last change before a link leads away.
  addEventListener("click", writeAddress, { capture: true });
  readAddress();
}

function readAddress() {
  clearTimeout(rewrite);
  const [, view, query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  place.view = view || "network";
  place.parameters = Object.fromEntries(new URLSearchParams(query));
  redraw();
}

function writeAddress() {
  clearTimeout(rewrite);
  history.replaceState(null, "", href(place.view, place.parameters));
}

/**
 * The address of a view, on the same router unless the parameters name another.
 * @param {string} view
 * @param {Parameters} [parameters]
 */
export function href(view, parameters = {}) {
  const entries = Object.entries({ router: place.parameters.router, ...parameters });
  const query = String(
    new URLSearchParams(entries.flatMap(([name, value]) => (value ? [[name, value]] : []))),
  );
  return `#/${view}${query && `?${query}`}`;
}

/** @param {string} address From `href`. */
export function go(address) {
  writeAddress();
  if (address !== location.hash) history.pushState(null, "", address);
  readAddress();
}

/**
 * Changes some parameters, without a step in the history.
 * @param {Parameters} changes
 */
export function adjust(changes) {
  Object.assign(place.parameters, changes);
  clearTimeout(rewrite);
  rewrite = setTimeout(writeAddress, REWRITE_DELAY_MS);
  redraw();
}

let lastSubject = "";

/** Names what is shown. When that changes, nothing that was marked or begun for the old one may remain. */
export function enterSubject() {
  const { router, queue, subscription } = place.parameters;
  const subject = JSON.stringify([place.view, router, queue, subscription]);
  if (subject !== lastSubject) forgetAll();
  lastSubject = subject;
  return subject;
}
