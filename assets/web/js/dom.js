// Building blocks. Text only ever reaches the page as text nodes, never as markup.

const $ = (name) => document.getElementById(`wf-${name}`);

function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const button = (text, onclick, more = {}) => el("button", { class: "wf-button", onclick, ...more }, text);

function say(name, text) {
  if ($(name).textContent !== text) $(name).textContent = text;
}

const MARKS = { " ": "·", "\n": "↵", "\t": "⇥", "\r": "␍" };
const UNSEEN = /([\s\p{Cc}\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069])/u;
const markOf = (character) => MARKS[character] ?? `‹${character.codePointAt(0).toString(16)}›`;

// With `prose`, a lone space before a word goes unmarked.
function visible(text, prose = false) {
  return text.split(UNSEEN).map((part, i, parts) => {
    const ordinary = prose && part === " " && parts[i + 1] && (i === 1 || parts[i - 1]);
    return i % 2 && !ordinary ? el("span", { class: "wf-space", "data-mark": markOf(part) }, part) : part;
  });
}

const spelled = (text) => text.split(UNSEEN).map((part, i) => (i % 2 ? markOf(part) : part)).join("");
const named = (text) => (text ? `“${spelled(text.trim() || text)}”` : "a part of a character");
const stepLabel = (step) => step.text || (/^<.*>$/.test(step.label) ? "(end)" : "");
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.01 ? 1 : 0)}%`;
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const range = (start, end) => Array.from({ length: Math.max(0, end - start) }, (_, i) => start + i);

function shorten(text, most) {
  const letters = Array.from(text);
  return letters.length > most ? `${letters.slice(0, most).join("")}…` : text;
}

// One tab stop for a long row of items; the arrow keys move within it.
function roving(container, onPoint) {
  const point = (event) => onPoint(event.target.closest("[data-index]"));
  container.addEventListener("pointerover", point);
  container.addEventListener("focusin", (event) => {
    container.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    event.target.tabIndex = 0;
    point(event);
  });
  container.addEventListener("keydown", (event) => {
    const items = [...container.querySelectorAll("[tabindex]")];
    const at = items.indexOf(event.target);
    const next = items[{ ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: items.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

function light(container, ...nodes) {
  container.querySelectorAll(".wf-lit").forEach((node) => node.classList.remove("wf-lit"));
  nodes.forEach((node) => node?.classList.add("wf-lit"));
}

function download(name, content) {
  const url = URL.createObjectURL(content instanceof Blob ? content : new Blob([content]));
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 10000);
}

function showError(error) {
  $("error").hidden = !error;
  say("error", error?.message ?? "");
}
