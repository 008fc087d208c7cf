// The recent depths and rates of one router's queues. The router keeps no history, so this is what the page has seen.

/** @import { Queue } from "./model.js" */
/** @import { Feed } from "./feeds.js" */

import { watch } from "./feeds.js";
import { perSecond } from "./format.js";

const MOST_SAMPLES = 300;
/** Nothing is known of a longer time between samples, such as one in which the tab was hidden. */
export const GAP_MS = 30_000;

/**
 * @typedef {Queue & { depths: number[], inRate?: number, outRate?: number }} TrackedQueue
 *   Its depths go with the last of `times`.
 */

const record = {
  router: "",
  /** @type {number[]} */
  times: [],
  /** @type {Map<string, TrackedQueue>} */
  queues: new Map(),
};

export function watchQueues() {
  const feed = watch("ListQueues");
  if (feed.router !== record.router)
    Object.assign(record, { router: feed.router, times: [], queues: new Map() });
  if (feed.data && feed.at !== record.times.at(-1)) addSample(feed.data.queues, feed.at);
  const tracked = /** @type {Feed<{ queues: TrackedQueue[] }>} */ (feed);
  return { feed: tracked, times: record.times, byName: record.queues };
}

/**
 * @param {Queue[]} queues
 * @param {number} at
 */
function addSample(queues, at) {
  const spanMs = at - (record.times.at(-1) ?? 0);
  const known = record.queues;
  record.queues = new Map();
  append(record.times, at);
  for (const queue of /** @type {TrackedQueue[]} */ (queues)) {
    const before = known.get(queue.name);
    queue.depths = append(before?.depths ?? [], queue.messages);
    queue.inRate = spanMs > GAP_MS ? undefined : perSecond(before?.enqueued, queue.enqueued, spanMs);
    queue.outRate = spanMs > GAP_MS ? undefined : perSecond(before?.dequeued, queue.dequeued, spanMs);
    record.queues.set(queue.name, queue);
  }
}

/**
 * @param {number[]} samples
 * @param {number} sample
 */
function append(samples, sample) {
  if (samples.push(sample) > MOST_SAMPLES) samples.shift();
  return samples;
}
