// Whatever changes asks for a redraw, and the whole page is described anew.

let draw = () => {};
let isDue = false;

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
  redraw();
}

/** It happens before the next event, so a key always acts on what the previous key has left. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/**
 * Focuses the first match, after any redraw that is due.
 * @param {string} selector
 */
export function focus(selector) {
  queueMicrotask(() => {
    /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus({ preventScroll: true });
  });
}

/** @type {Map<string, unknown>} */
const memory = new Map();

/**
 * State that lasts until the operator leaves the view or the router.
 * @template T
 * @param {string} name
 * @param {() => T} initial
 * @returns {T}
 */
export function remember(name, initial) {
  if (!memory.has(name)) memory.set(name, initial());
  return /** @type {T} */ (memory.get(name));
}

export function forgetAll() {
  memory.clear();
}

/**
 * Repeats a calculation only when one of its inputs is another.
 * @template T
 * @param {string} name
 * @param {unknown[]} inputs
 * @param {() => T} calculate
 * @returns {T}
 */
export function derive(name, inputs, calculate) {
  const last = remember(name, () => ({ inputs, value: calculate() }));
  if (inputs.some((input, index) => input !== last.inputs[index])) {
    Object.assign(last, { inputs, value: calculate() });
  }
  return last.value;
}

/**
 * Keeps `size` equal to that of an element.
 * @param {Element} element
 * @param {{ width: number, height: number }} size
 */
export function measure(element, size) {
  const observer = new ResizeObserver(() => {
    if (!element.isConnected) return observer.disconnect();
    Object.assign(size, { width: element.clientWidth, height: element.clientHeight });
    requestAnimationFrame(redraw);
  });
  observer.observe(element);
  Object.assign(size, { width: element.clientWidth, height: element.clientHeight });
  redraw();
}
