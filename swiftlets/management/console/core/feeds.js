// Keeps fresh what is on the screen, and nothing else. A view calls `watch` as it draws.

/** @import { Answers } from "./model.js" */

import { call, chosenRouter, Failure } from "./api.js";
import { redraw } from "./screen.js";

const PERIOD_MS = 2000;
/** The pause after a call is at least so many times its duration, which bounds the load on a slow router. */
const PAUSE_FACTOR = 4;
const LONGEST_PAUSE_MS = 20_000;
const RETRY_MS = 4000;
const LATE_MS = 5000;
const TIMEOUT_MS = 30_000;
const TICK_MS = 250;
/** Asking again would change nothing, but fill the router's log or lock the user out. */
const FINAL_STATUSES = [400, 401, 403, 501];

/**
 * @template T
 * @typedef {object} Feed
 * @property {string} router
 * @property {T} [data] The last answer. It stays when a later call fails.
 * @property {T} [previous] The answer before that.
 * @property {number} at When `data` came.
 * @property {Failure} [failure]
 * @property {boolean} isLate A call is taking long.
 * @property {() => void} refresh
 */

/**
 * @typedef {object} Entry
 * @property {Feed<any>} feed
 * @property {(signal: AbortSignal) => Promise<unknown>} ask
 * @property {number} periodMs
 * @property {boolean} isOptional
 * @property {number} due
 * @property {AbortController} [running]
 */

/** @type {Map<string, Entry>} */
let entries = new Map();
/** @type {Map<string, Entry>} */
let former = new Map();

/**
 * @template {keyof Answers} M
 * @param {M} method
 * @param {{ request?: object, router?: string, periodMs?: number, isOptional?: boolean }} [options]
 *   The failure of an optional feed gets no banner.
 * @returns {Feed<Answers[M]>}
 */
export function watch(method, options = {}) {
  const { request = {}, router = chosenRouter(), periodMs = PERIOD_MS, isOptional = false } = options;
  const key = JSON.stringify([router, method, request, periodMs]);
  /** @type {Entry} */
  const entry = entries.get(key) ??
    former.get(key) ?? {
      feed: { router, at: 0, isLate: false, refresh: () => hasten([entry]) },
      ask: (signal) => call(router, method, request, signal),
      periodMs,
      isOptional,
      due: 0,
    };
  entries.set(key, entry);
  return entry.feed;
}

/**
 * Runs a drawing, and then drops the feeds that it has not watched.
 * @param {() => void} draw
 */
export function watchDuring(draw) {
  [former, entries] = [entries, new Map()];
  draw();
  for (const [key, entry] of former) if (!entries.has(key)) entry.running?.abort();
  former.clear();
  poll();
}

export function keepPolling() {
  let timer = 0;
  const follow = () => {
    clearInterval(timer);
    if (!document.hidden) timer = setInterval(poll, TICK_MS);
    poll();
  };
  document.addEventListener("visibilitychange", follow);
  follow();
}

export function refreshAll() {
  hasten([...entries.values()]);
}

/** @param {Entry[]} some */
function hasten(some) {
  for (const entry of some) entry.due = 0;
  poll();
}

function poll() {
  if (document.hidden) return;
  for (const entry of entries.values()) if (!entry.running && entry.due <= performance.now()) load(entry);
}

/** @param {Entry} entry */
async function load(entry) {
  const { feed } = entry;
  const started = performance.now();
  const running = new AbortController();
  // What is read only on request may take as long as it needs, as a selector over millions of messages does.
  const deadline = entry.periodMs < Infinity ? [AbortSignal.timeout(TIMEOUT_MS)] : [];
  Object.assign(entry, { running, due: Infinity });
  const lateness = setTimeout(() => {
    feed.isLate = true;
    redraw();
  }, LATE_MS);
  try {
    const data = await entry.ask(AbortSignal.any([running.signal, ...deadline]));
    Object.assign(feed, { data, previous: feed.data, at: Date.now(), failure: undefined });
  } catch (error) {
    feed.failure = error instanceof Failure ? error : new Failure(0, String(error));
  }
  clearTimeout(lateness);
  feed.isLate = false;
  entry.running = undefined;
  const now = performance.now();
  const pause = Math.max(
    feed.failure ? Math.min(RETRY_MS, entry.periodMs) : entry.periodMs,
    Math.min(PAUSE_FACTOR * (now - started), LONGEST_PAUSE_MS),
  );
  // A refresh that was asked for meanwhile stands, since this answer may be older than the reason for it.
  if (!isFinal(feed.failure)) entry.due = Math.min(entry.due, now + pause);
  redraw();
}

/** @param {Failure | undefined} failure */
export function isFinal(failure) {
  return failure !== undefined && FINAL_STATUSES.includes(failure.status);
}

/** The feeds that this drawing has watched so far, but for the optional ones. */
export function watched() {
  return [...entries.values()].filter((entry) => !entry.isOptional).map((entry) => entry.feed);
}
