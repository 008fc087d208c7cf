// Asks before a change, and reports how it went.

/** @import { Content } from "../core/dom.js" */
/** @import { Tone } from "./basics.js" */

import { Failure } from "../core/api.js";
import { h } from "../core/dom.js";
import { refreshAll } from "../core/feeds.js";
import { redraw, remember } from "../core/screen.js";
import { button, prose } from "./basics.js";

const SUCCESS_SHOWN_MS = 8000;

/**
 * @typedef {{ tone: Tone, text: string }} Outcome
 * @typedef {object} Question
 * @property {string} title
 * @property {Content} text
 * @property {{ label: string, placeholder: string }} [field] For a text that the act needs.
 * @property {{ verb: string, isDestructive?: boolean, run: (text: string) => Promise<Outcome> }} [act]
 */

/** @type {Outcome | undefined} */
let outcome;

const asking = () =>
  remember("dialog", () => ({
    question: /** @type {Question | undefined} */ (undefined),
    isBusy: false,
    error: "",
  }));

/** @param {Question} question */
export function ask(question) {
  Object.assign(asking(), { question, isBusy: false, error: "" });
  redraw();
}

/**
 * For a change that needs no confirmation.
 * @param {() => Promise<Outcome>} run
 */
export async function perform(run) {
  await run().then(report, (error) => report({ tone: "bad", text: explain(error) }));
  refreshAll();
}

/** @param {unknown} error */
function explain(error) {
  if (!(error instanceof Failure)) return String(error);
  return error.status ? error.message : `${error.message}. The change may or may not have been made.`;
}

/** @param {Outcome | undefined} next Anything but a success stays until it is dismissed. */
function report(next) {
  outcome = next;
  if (next?.tone === "good") setTimeout(() => outcome === next && report(undefined), SUCCESS_SHOWN_MS);
  redraw();
}

export function toast() {
  const dismiss = button("×", () => report(undefined), { class: "quiet", "aria-label": "Dismiss" });
  const note = outcome && h(`div.toast.${outcome.tone}`, {}, h("span", {}, prose(outcome.text)), dismiss);
  return h("div.toasts", { role: "status" }, note);
}

export function dialog() {
  const state = asking();
  const { question } = state;
  if (!question) return undefined;
  const { field, act } = question;

  // Closing it this way returns the focus to where it was.
  const close = () => {
    if (asking().question !== question) return;
    document.querySelector("dialog")?.close();
    state.question = undefined;
    redraw();
  };

  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (!act || state.isBusy) return;
    const text = String(new FormData(event.target).get("text") ?? "").trim();
    Object.assign(state, { isBusy: true, error: "" });
    redraw();
    try {
      report(await act.run(text));
      close();
    } catch (error) {
      if (asking().question === question) Object.assign(state, { isBusy: false, error: explain(error) });
      else report({ tone: "bad", text: explain(error) });
    }
    refreshAll();
    redraw();
  };

  const input = { name: "text", required: true, autocomplete: "off", placeholder: field?.placeholder };
  const submit = { class: act?.isDestructive ? "destructive" : "primary", "aria-disabled": state.isBusy };
  return h(
    "dialog",
    {
      "aria-labelledby": "question",
      onclose: close,
      mounted: (/** @type {HTMLDialogElement} */ element) => element.showModal(),
    },
    h(
      "form",
      { onsubmit },
      h("h2", { id: "question" }, question.title),
      h("div", {}, question.text),
      field && h("label", {}, field.label, h("input", input)),
      state.error && h("p.banner.bad", { role: "alert" }, h("span", {}, prose(state.error))),
      h(
        "footer",
        {},
        button(act && !state.isBusy ? "Cancel" : "Close", close),
        act && h("button", submit, state.isBusy ? "Working…" : act.verb),
      ),
    ),
  );
}
