// Browses the messages of a queue or a subscription. It reads them only when asked: each reading is in the
// router's audit log, and a message should not vanish while somebody looks at it.

/** @import { Message, Source } from "../core/model.js" */
/** @import { Column } from "../parts/table.js" */

import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { count, moment, size, time } from "../core/format.js";
import { adjust, place } from "../core/place.js";
import { derive, focus } from "../core/screen.js";
import { blank, button, facts, prose, searchForm } from "../parts/basics.js";
import { details, numberColumn, proseColumn, textColumn, withoutData } from "../parts/list.js";
import { table } from "../parts/table.js";
import { changeButtons } from "./changes.js";

const PAGE = 100;
const PREVIEW_CHARACTERS = 200;

/** @param {Message} message */
const preview = ({ body }) => body.slice(0, PREVIEW_CHARACTERS) || "(empty)";

/** @param {Message} message */
const sent = ({ headers }) => headers.JMSTimestamp && moment(Date.parse(headers.JMSTimestamp));

/** @type {Column<Message>[]} */
const ORDINARY = [
  textColumn("Number", (message) => message.number, 90),
  textColumn("Body", preview, 160, 3),
  textColumn("Type", (message) => message.bodyType, 72),
  textColumn("Sent", sent, 160),
  numberColumn("Size", (message) => message.bytes, size),
];

/** @type {Column<Message>[]} */
const DEAD = [
  textColumn("Number", (message) => message.number, 90),
  proseColumn("Reason", (message) => message.deadReason, 160, 3),
  textColumn("Was for", (message) => message.deadDestination, 110, 1),
  textColumn("Origin", (message) => message.deadOrigin, 96),
  textColumn("Body", preview, 130, 2),
];

/**
 * @param {object} subject
 * @param {Source} subject.source
 * @param {string} subject.name
 * @param {number} [subject.depth] How many messages it holds by now.
 * @param {boolean} [subject.isDead] Known to be for dead letters.
 */
export function browser({ source, name, depth, isDead = false }) {
  const { selector = "", row: opened } = place.parameters;
  const skip = Math.max(0, Number.parseInt(place.parameters.skip ?? "", 10) || 0);
  const request = { selection: { ...source, selector, limit: PAGE }, skip };
  const feed = watch("BrowseMessages", { request, periodMs: Infinity });
  const messages = feed.data?.messages ?? [];
  const marks = derive("marks", [selector, skip], () => /** @type {Set<string>} */ (new Set()));
  const marked = messages.map((message) => message.number).filter((number) => marks.has(number));
  const hasDead = isDead || messages.some((message) => message.deadReason !== undefined);
  const depthThen = derive("depth", [feed.data, depth === undefined], () => depth);
  const isComplete = !selector && !skip && !feed.data?.hasMore && messages.length === depth;
  const hasChanged = feed.data !== undefined && depth !== depthThen && !isComplete;
  // The first dead letter is rare, and worth showing at once.
  if (isDead && hasChanged && !selector && messages.length === 0)
    derive("arrival", [depth, feed.data], feed.refresh);
  const message = messages.find((each) => each.number === opened);
  const subject = { source, name, hasDead };

  /** @param {number} next */
  const turnTo = (next) => adjust({ skip: next > 0 ? String(next) : undefined, row: undefined });
  const field = {
    value: selector,
    placeholder: "Selector, such as region = 'eu'",
    "aria-label": "Selector",
    "data-key": "/",
  };
  const select = (/** @type {string} */ text) => {
    adjust({ selector: text, skip: undefined, row: undefined });
    focus(".table");
  };
  const empty = isDead ? "No dead letters" : "No messages were waiting";
  const none = blank(skip ? "No more messages" : selector ? "No message matches the selector" : empty);
  const range = messages.length ? `${count(skip + 1)}–${count(skip + messages.length)}, read` : "Read";
  return [
    h(
      "div.toolbar",
      {},
      searchForm(field, select),
      h("div.tools", {}, changeButtons(subject, { selector, numbers: marked, depth }, messages.length > 0)),
    ),
    h(
      "div.split",
      {},
      table({
        label: "Messages",
        columns: hasDead ? DEAD : ORDINARY,
        rows: messages,
        key: (each) => each.number,
        open: (each) => adjust({ row: each.number }),
        opened,
        marks,
        instead: feed.data ? none : withoutData(feed),
      }),
      message &&
        details(
          `Message ${message.number}`,
          h("div.tools", {}, changeButtons(subject, { selector: "", numbers: [message.number] }, true, true)),
          contents(message),
        ),
    ),
    h(
      "footer.toolbar",
      {},
      h(
        "span.note",
        {},
        feed.data && `${range} at ${time(feed.at)}`,
        hasChanged && "; the depth has changed since",
      ),
      h(
        "div.tools",
        {},
        button("Read again", feed.refresh),
        button("Previous", skip > 0 && (() => turnTo(skip - PAGE))),
        button("Next", feed.data?.hasMore && (() => turnTo(skip + messages.length))),
      ),
    ),
  ];
}

/** @param {Message} message */
function contents(message) {
  /** @type {(title: string, fields: Record<string, string>) => ReturnType<typeof h> | false} */
  const section = (title, fields) => {
    const names = Object.keys(fields).sort();
    const pairs = facts(names.map((name) => [name, fields[name] || "(empty)"]));
    return names.length > 0 && h("section.fields", {}, h("h3", {}, title), pairs);
  };
  return [
    facts([
      ["Reason", message.deadReason && prose(message.deadReason)],
      ["Was for", message.deadDestination],
      ["Origin", message.deadOrigin],
      ["Size", size(message.bytes)],
    ]),
    h(
      "section",
      {},
      h("h3", {}, `Body: ${message.bodyType}${message.bodyIsCut ? ", only its beginning" : ""}`),
      message.body && h("pre", {}, message.body),
    ),
    section("Properties", message.properties),
    section("Headers", message.headers),
  ];
}
