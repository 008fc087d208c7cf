// The small pieces that all views are made of.

/** @import { Content, Contents, Props } from "../core/dom.js" */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

import { h } from "../core/dom.js";
import { watch } from "../core/feeds.js";
import { span } from "../core/format.js";
import { href } from "../core/place.js";

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => h(`span.badge.${tone}`, {}, text);

/** @param {string} text From a router, which puts names in backticks. */
export const prose = (text = "") =>
  text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

/**
 * @param {string} address
 * @param {Contents} label
 */
export const link = (address, ...label) => h("a", { href: address }, label);

/** @param {string} address Of a destination. */
export const whyButton = (address) => h("a.button", { href: href("why", { address }) }, "Why?");

/**
 * A button that cannot be used keeps the focus, which a disabled one would lose.
 * @param {string} label
 * @param {(() => void) | false | undefined} action
 * @param {Props} [props]
 */
export function button(label, action, props) {
  return h(
    "button",
    { type: "button", onclick: action || undefined, "aria-disabled": !action, ...props },
    label,
  );
}

/**
 * @param {Content} title
 * @param {Contents} tools
 */
export const heading = (title, ...tools) =>
  h("header.heading", {}, h("h1", {}, title), h("div.tools", {}, tools));

/**
 * @param {string} label
 * @param {string} value
 * @param {Tone | false} [tone]
 */
export function tile(label, value, tone) {
  return h("div.tile", { class: tone }, h("dt", {}, label), h("dd", {}, value || "–"));
}

/** @param {Array<[string, Content]>} pairs Those without a value are left out. */
export function facts(pairs) {
  const rows = pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl.facts", {}, rows);
}

/**
 * @param {string} title
 * @param {Content} [text]
 */
export const blank = (title, text) => h("div.blank", {}, h("strong", {}, title), text && h("p", {}, text));

/**
 * How long ago something was, by the clock of the chosen router, which may differ from the browser's.
 * @param {number | undefined} timeMs
 */
export function ago(timeMs) {
  const { data, at } = watch("GetStatus");
  return data && timeMs !== undefined ? `${span(data.nowMs + Date.now() - at - timeMs)} ago` : "";
}

/**
 * A field whose text counts only once it is submitted.
 * @param {Props} props Of the field.
 * @param {(text: string) => void} submit
 * @param {Contents} buttons
 */
export function searchForm(props, submit, ...buttons) {
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit(String(new FormData(event.target).get("text")).trim());
  };
  const field = h("input", {
    name: "text",
    type: "search",
    autocomplete: "off",
    spellcheck: "false",
    ...props,
  });
  return h("form.search", { onsubmit }, field, buttons);
}
