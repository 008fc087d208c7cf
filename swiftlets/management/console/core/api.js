// Calls to the router that has served the page.

/** @import { Answers, Session } from "./model.js" */

import { place } from "./place.js";

/** The fields that come as strings, since they have 64 bits, and that are quantities rather than ids. */
const COUNTS = new Set(
  `bytes bytesSent connections consumers controlBytesSent credit deadLetters dequeued enqueued entries fetched
  inFlight kept lastAcknowledgedMs messages nowMs oldestAgeMs parked queues roundTripUs sent sinceMs startedMs
  subscriptions unattendedMs waiting`.split(/\s+/),
);

/** @type {Session} */
export const session = { router: "", user: null, mayLogIn: false };

export class Failure extends Error {
  /**
   * @param {number} status Of HTTP, or 0 without an answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The router that the views concern. */
export function chosenRouter() {
  return place.parameters.router || session.router;
}

export async function openSession() {
  Object.assign(session, await exchange("session", {}));
}

/**
 * @template {keyof Answers} M
 * @param {string} router
 * @param {M} method
 * @param {object} request
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[M]>}
 */
export async function call(router, method, request, signal) {
  const query = router === session.router ? "" : `?${new URLSearchParams({ router })}`;
  const headers = { "content-type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify(request), signal };
  return decodeCounts(await exchange(`api/${method}${query}`, options));
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function exchange(path, options) {
  let response;
  let text;
  try {
    // The page's own address may hold a password, which `fetch` would refuse.
    response = await fetch(new URL(path, location.origin + location.pathname), options);
    text = await response.text();
  } catch {
    const isLate = options.signal?.aborted;
    throw new Failure(
      0,
      isLate ? "No answer has come in time" : `${session.router || "The router"} does not answer`,
    );
  }
  if (!response.headers.get("content-type")?.startsWith("application/json")) {
    throw new Failure(response.status, `HTTP status ${response.status}: ${text.slice(0, 200)}`);
  }
  const answer = JSON.parse(text);
  if (!response.ok) throw new Failure(response.status, answer.message);
  return answer;
}

/** @param {any} value */
function decodeCounts(value) {
  if (Array.isArray(value)) {
    for (const item of value) if (typeof item === "object") decodeCounts(item);
    return value;
  }
  for (const name in value) {
    const field = value[name];
    if (typeof field === "string" && COUNTS.has(name)) value[name] = Number(field);
    else if (typeof field === "object" && name !== "headers" && name !== "properties") decodeCounts(field);
  }
  return value;
}
