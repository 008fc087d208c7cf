// Starts the console.

import { openSession } from "./core/api.js";
import { render } from "./core/dom.js";
import { keepPolling, watchDuring } from "./core/feeds.js";
import { enterSubject, followAddress } from "./core/place.js";
import { drawWith } from "./core/screen.js";
import { focusView, listenForKeys } from "./keys.js";
import { blank } from "./parts/basics.js";
import { shell } from "./shell.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));

function draw() {
  const [focused, view] = [document.activeElement, document.querySelector("main")];
  watchDuring(() => render(app, shell(enterSubject())));
  // The arrow keys go from router to router, so that field keeps the focus.
  const hasArrived = !view?.isConnected && !(focused instanceof HTMLSelectElement);
  if (hasArrived || !focused?.isConnected) focusView();
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
try {
  await openSession();
  followAddress();
  drawWith(draw);
  keepPolling();
  listenForKeys();
} catch (error) {
  render(app, blank("The console cannot start", `${error}. Load the page again.`));
}
