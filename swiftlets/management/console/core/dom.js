// Views describe elements, and this brings the page in line with them. An element that stays is changed in place,
// so that focus, scrolling and selected text survive a refresh. A string only ever becomes a text node.

/**
 * @typedef {{ tag: string, props: Props, children: Child[] }} Description
 * @typedef {Description | string} Child
 * @typedef {Child | false | null | undefined | Contents} Content
 * @typedef {Array<Content>} Contents
 * @typedef {Record<string, any>} Props
 *   Attributes, but for: `key`, which tells siblings apart; `onEVENT`; `style`, an object; `value`; and `mounted`,
 *   which is called with the element once it is in the page.
 */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, Description>} */
const shown = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in `span.badge.bad`.
 * @param {Props} [props]
 * @param {Contents} contents
 * @returns {Description}
 */
export function h(selector, props = {}, ...contents) {
  const [tag, ...classes] = selector.split(".");
  if (props.class) classes.push(props.class);
  return { tag, props: { ...props, class: classes.join(" ") || undefined }, children: flatten(contents) };
}

/**
 * What is left out stays as empty text, so that its siblings keep their places.
 * @param {Contents} contents
 * @returns {Child[]}
 */
function flatten(contents) {
  return contents.flatMap((content) => (Array.isArray(content) ? flatten(content) : content || ""));
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
export function render(parent, content) {
  /** @type {Array<() => void>} */
  const mounts = [];
  patchChildren(parent, flatten([content]), mounts);
  for (const mount of mounts) mount();
}

/**
 * @param {Child | undefined} child
 * @param {number} index
 */
function identity(child, index) {
  return typeof child === "object" ? `${child.tag} ${child.props.key ?? `\n${index}`}` : `${index}`;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 * @param {Array<() => void>} mounts
 */
function patchChildren(parent, children, mounts) {
  const spare = new Map(
    [...parent.childNodes].map((node, index) => [identity(shown.get(node), index), node]),
  );
  const nodes = children.map((child, index) => {
    const name = identity(child, index);
    const node = spare.get(name) ?? create(parent, child, mounts);
    spare.delete(name);
    if (typeof child !== "string") patch(/** @type {HTMLElement} */ (node), child, mounts);
    else if (node.nodeValue !== child) node.nodeValue = child;
    return node;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving the element that has the focus would blur it, so the others move round it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Element} parent
 * @param {Child} child
 * @param {Array<() => void>} mounts
 * @returns {ChildNode}
 */
function create(parent, child, mounts) {
  if (typeof child === "string") return document.createTextNode(child);
  const element = document.createElementNS(child.tag === "svg" ? SVG : parent.namespaceURI, child.tag);
  if (child.props.mounted) mounts.push(() => child.props.mounted(element));
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {Description} description
 * @param {Array<() => void>} mounts
 */
function patch(element, description, mounts) {
  const old = shown.get(element)?.props ?? {};
  shown.set(element, description);
  patchChildren(element, description.children, mounts);
  for (const name of Object.keys({ ...old, ...description.props })) {
    const value = description.props[name];
    if (value === old[name] || name === "key" || name === "mounted") continue;
    if (name === "style") {
      for (const property of Object.keys({ ...old.style, ...value })) {
        element.style.setProperty(property, value?.[property] ?? null);
      }
    } else if (name === "value" || name.startsWith("on")) {
      // Setting a field to what it holds would move its caret.
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? "");
    } else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, String(value));
    }
  }
}
