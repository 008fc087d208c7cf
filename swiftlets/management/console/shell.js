// What surrounds every view: the menu, the choice of router, and word of whatever is not fresh.

/** @import { Feed } from "./core/feeds.js" */
/** @import { Status } from "./core/model.js" */

import { chosenRouter, session } from "./core/api.js";
import { h } from "./core/dom.js";
import { isFinal, refreshAll, watch, watched } from "./core/feeds.js";
import { brief, time } from "./core/format.js";
import { go, href, place } from "./core/place.js";
import { showKeys } from "./keys.js";
import { blank, button, link, prose } from "./parts/basics.js";
import { dialog, toast } from "./parts/dialog.js";
import { MENU, viewOf } from "./views/index.js";

/** @param {string} subject */
export function shell(subject) {
  const view = viewOf(place.view);
  const content =
    (view?.item?.id === place.view ? view.item : view)?.draw() ?? blank("There is no such page");
  const feeds = watched();
  const status = watch("GetStatus");
  const isStale = feeds.some((feed) => feed.failure && feed.data);
  // A user may be allowed to see a view and not the router's status, which only adorns it.
  const needed = [...feeds, status].filter((feed) => feed !== status || feed.failure?.status !== 403);
  document.title = [place.parameters.queue, view?.title, chosenRouter(), "Apus"].filter(Boolean).join(" · ");
  return [
    h(
      "nav",
      { "aria-label": "Views" },
      h("div.brand", {}, h("img", { src: "console/icon.svg", alt: "" }), "Apus", freshness(needed)),
      routerChoice(),
      menu(status.failure ? undefined : status.data),
      footer(),
    ),
    h(
      "div.page",
      {},
      h("div.banners", { role: "alert" }, banners(needed), troubles(status)),
      h("main", { key: subject, tabindex: -1, class: isStale && "stale" }, content),
    ),
    dialog(),
    toast(),
  ];
}

/** @param {Feed<unknown>[]} feeds */
function freshness(feeds) {
  const failures = feeds.flatMap((feed) => feed.failure ?? []);
  if (failures.some((failure) => failure.status === 0)) return h("span.pulse.bad", {}, "offline");
  if (failures.some((failure) => failure.status === 401)) return h("span.pulse.bad", {}, "logged out");
  if (feeds.some((feed) => feed.failure && feed.data)) return h("span.pulse.bad", {}, "stale");
  if (feeds.some((feed) => feed.isLate)) return h("span.pulse.warn", {}, "waiting");
  return feeds.some((feed) => feed.data) && h("span.pulse.good", {}, "live");
}

/** @param {Feed<unknown>[]} feeds */
function banners(feeds) {
  const failed = new Map(
    feeds.toReversed().flatMap((feed) => (feed.failure ? [[feed.failure.message, feed]] : [])),
  );
  const late = feeds.find((feed) => feed.isLate);
  if (late && failed.size === 0)
    return h("p.banner.warn", {}, `${late.router} is slow to answer.`, age(late));
  return [...failed].map(([message, feed]) => {
    const status = feed.failure?.status;
    const retry =
      status === 401 ? button("Log in", () => location.reload()) : button("Try again", refreshAll);
    return h(
      "p.banner.bad",
      {},
      h(
        "span",
        {},
        status === 403 && h("strong", {}, "Not permitted: "),
        prose(`${message.replace(/\.$/, "")}.`),
        age(feed),
      ),
      isFinal(feed.failure) ? retry : h("span.note", {}, "Retrying"),
    );
  });
}

/** @param {Feed<unknown>} feed */
const age = (feed) => feed.data !== undefined && ` What you see is from ${time(feed.at)}.`;

/** @param {Feed<Status>} status */
function troubles({ data, failure }) {
  return (
    !failure &&
    data?.troubles.map((text) =>
      h("p.banner.bad", {}, h("span", {}, prose(`${data.name} is in trouble: ${text}`))),
    )
  );
}

function routerChoice() {
  const known = watch("ListRouters", { router: session.router }).data?.routers ?? [];
  const away = new Set(known.filter((router) => !router.reachable).map((router) => router.name));
  const names = new Set([session.router, ...known.map((router) => router.name), chosenRouter()]);
  /** @param {Event & { target: HTMLSelectElement }} event */
  const onchange = ({ target }) => {
    const { filter, sort, address } = place.parameters;
    const router = target.value === session.router ? undefined : target.value;
    go(href(viewOf(place.view)?.id ?? "network", { router, filter, sort, address }));
  };
  const options = [...names].map((name) =>
    h("option", { key: name, value: name }, away.has(name) ? `${name} (away)` : name),
  );
  return h(
    "div.router",
    {},
    h(
      "label",
      { for: "router" },
      chosenRouter() === session.router ? "Router" : `Router, through ${session.router}`,
    ),
    h("select", { id: "router", value: chosenRouter(), onchange, "data-key": "r" }, options),
  );
}

/** @param {Status | undefined} status */
function menu(status) {
  const groups = MENU.map(([title, views]) => {
    const links = views.map((view) => {
      const tally = (status && view.tally?.(status)) ?? 0;
      const props = { href: href(view.id), "aria-current": view === viewOf(place.view) ? "page" : undefined };
      return h("a", props, view.title, tally > 0 && h("span.tally", {}, brief(tally)));
    });
    return h("div.group", {}, title && h("h2", {}, title), links);
  });
  return h("div.menu", {}, groups);
}

function footer() {
  return h(
    "footer",
    {},
    h("span.note", {}, session.mayLogIn ? link("login", "Log in") : session.user),
    button("Theme", switchTheme, { class: "quiet" }),
    button("Keys", showKeys, { class: "quiet" }),
  );
}

/** Going back to the system's theme follows the system again. */
function switchTheme() {
  const { dataset } = document.documentElement;
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  dataset.theme = dataset.theme === other ? "" : other;
  localStorage.setItem("theme", dataset.theme);
}
