// Light and dark. The choice is a class on the body, where Gradio keeps it too.

/** @param {string} name of a colour in theme.css */
export function colour(name) {
  return getComputedStyle(document.body).getPropertyValue(`--wf-${name}`).trim();
}

export function toggleTheme() {
  document.body.classList.toggle("dark");
}

/** For a page that stands alone; Gradio does this for its own. */
export function takeSystemTheme() {
  document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
}

/** @param {() => void} handle */
export function onThemeChange(handle) {
  new MutationObserver(handle).observe(document.body, { attributeFilter: ["class"] });
}
