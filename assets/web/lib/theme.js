// Light and dark. The choice is a class on the body, where Gradio keeps it too.

/** @param {string} name of a colour in theme.css */
export function colour(name) {
  return getComputedStyle(document.body).getPropertyValue(`--wf-${name}`).trim();
}

export function toggleTheme() {
  const isDark = document.body.classList.toggle("dark");
  try {
    localStorage.setItem(storageKey(), JSON.stringify({ isDark, over: themeInAddress() }));
  } catch {
    // Storage is refused, so the choice lasts only until a reload.
  }
}

/** Brings back the visitor's last choice, unless Gradio's settings have made another since. */
export function restoreTheme() {
  try {
    const chosen = JSON.parse(localStorage.getItem(storageKey()) ?? "null");
    if (chosen?.over === themeInAddress()) document.body.classList.toggle("dark", chosen.isDark);
    else localStorage.removeItem(storageKey());
  } catch {
    // Storage is refused, as in a notebook's frame, so nothing was kept.
  }
}

/** Follows the address or else the system, as Gradio does, until the visitor chooses. */
export function takeSystemTheme() {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = themeInAddress() === "dark" || (themeInAddress() !== "light" && systemIsDark);
  document.body.classList.toggle("dark", isDark);
  restoreTheme();
}

/** @param {() => void} handle */
export function onThemeChange(handle) {
  new MutationObserver(handle).observe(document.body, { attributeFilter: ["class"] });
}

function storageKey() {
  return `wordfold-theme:${location.pathname}`;
}

function themeInAddress() {
  return new URLSearchParams(location.search).get("__theme");
}
