// Building blocks. Text only ever reaches the page as text nodes, never as markup.

/** @typedef {Record<string, string | number | false>} Attributes */
/** @typedef {Node | string | false} Child */

// A download reads its address some time after the click.
const DOWNLOAD_LIFETIME_MS = 10_000;

/**
 * The element whose id is `wf-` and the name.
 * @template {HTMLElement} Kind
 * @param {string} name
 * @param {new () => Kind} kind
 */
export function byIdAs(name, kind) {
  const node = document.getElementById(`wf-${name}`);
  if (node instanceof kind) return node;
  throw new Error(`The page has no ${kind.name} with the id wf-${name}.`);
}

/** @param {string} name */
export function byId(name) {
  return byIdAs(name, HTMLElement);
}

/**
 * An attribute or a child that is `false` is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) node.setAttribute(name, String(value));
  }
  node.append(...children.flat().filter((child) => child !== false));
  return node;
}

/**
 * A table whose rows each start with their heading.
 * @param {string} caption
 * @param {Child[]} headings
 * @param {(Child | Child[])[][]} rows
 */
export function table(caption, headings, rows) {
  const head = el(
    "tr",
    {},
    headings.map((heading) => el("th", { scope: "col" }, heading)),
  );
  const body = rows.map(([first, ...rest]) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, first),
      rest.map((cell) => el("td", {}, cell)),
    ),
  );
  return el("table", {}, el("caption", {}, caption), el("thead", {}, head), el("tbody", {}, body));
}

/**
 * A line that is filled from the left in proportion to `share`.
 * @param {string} name
 * @param {string} value
 * @param {number} share
 */
export function bar(name, value, share) {
  const look = { class: "wf-chance", style: `--share: ${100 * Math.max(0, share)}%` };
  return el("div", look, el("span", {}, name), el("span", {}, value));
}

/**
 * @param {string} text
 * @param {() => void} handle
 * @param {Attributes} attributes
 */
export function button(text, handle, attributes = {}) {
  const node = el("button", { class: "wf-button", ...attributes }, text);
  node.addEventListener("click", handle);
  return node;
}

/**
 * @param {string} name
 * @param {() => void} handle
 */
export function onClick(name, handle) {
  byId(name).addEventListener("click", () => handle());
}

/**
 * Text that is already there is left alone, or a screen reader would announce it again.
 * @param {string} name
 * @param {string} text
 */
export function say(name, text) {
  const node = byId(name);
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Gives a class to one element of the container, or to none.
 * @param {Element} container
 * @param {string} className
 * @param {Element | null | undefined} chosen
 */
export function markOnly(container, className, chosen) {
  for (const node of container.querySelectorAll(`.${className}`)) {
    if (node !== chosen) node.classList.remove(className);
  }
  chosen?.classList.add(className);
}

/**
 * Makes the container show one child an item. Those already drawn stay if the list only grew.
 * @template Item
 * @param {Element} container
 * @param {(item: Item, index: number) => Element} draw
 * @param {(one: Item, other: Item) => boolean} same
 * @returns {(items: Item[]) => void}
 */
export function growingList(container, draw, same = Object.is) {
  /** @type {Item[]} */
  let drawn = [];
  return (items) => {
    const onlyGrew = drawn.every((item, i) => i < items.length && same(item, items[i]));
    if (!onlyGrew) container.replaceChildren();
    for (let i = container.children.length; i < items.length; i++) {
      container.append(draw(items[i], i));
    }
    drawn = items;
  };
}

/**
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  const url = URL.createObjectURL(new Blob([content]));
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_LIFETIME_MS);
}

/**
 * Scrolls a box, and not the page, until one of its parts is in sight.
 * @param {HTMLElement} box
 * @param {Element | null | undefined} part
 */
export function revealIn(box, part) {
  if (!part) return;
  const frame = box.getBoundingClientRect();
  const { top, bottom } = part.getBoundingClientRect();
  if (top < frame.top || bottom > frame.bottom) box.scrollTop += top - frame.top - frame.height / 3;
}
