// Keeps Plotly figures drawn: when data, width or theme changes, and once they come into view.

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--wf-${name}`).trim();

// Plotly reads tags and entities in labels.
const plotText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const tickLabel = (text) => plotText(shorten(spelled(text), 14)) || "◦";

const axis = (more) => ({
  gridcolor: colour("line"), zerolinecolor: colour("soft"), showgrid: false, fixedrange: true, automargin: true, ...more,
});

const baseLayout = (more) => ({
  paper_bgcolor: colour("card"),
  plot_bgcolor: colour("card"),
  font: { family: "system-ui, sans-serif", size: 12, color: colour("ink") },
  margin: { l: 50, r: 10, t: 8, b: 40 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  ...more,
});

// As many labels as fit: all of them if there is room, or else evenly spaced ones.
function ticks(first, last, pixels, labelAt) {
  const every = Math.max(1, Math.ceil(((last - first + 1) * 8.5) / pixels));
  const tickvals = range(first, last + 1).filter((i) => (i - first) % every === 0);
  const size = Math.max(8.5, Math.min(13, (0.85 * pixels) / tickvals.length));
  return { tickmode: "array", tickvals, ticktext: tickvals.map(labelAt), tickfont: { size }, ticks: "" };
}

let plotlyLoaded = Promise.resolve();

class Plot {
  static all = [];

  // `figure(width)` gives {data, layout}, or null while there is nothing to draw.
  constructor(name, figure, events = {}) {
    Object.assign(this, { name, figure, events, node: $(`${name}-plot`), queued: false, width: 0 });
    new ResizeObserver(() => this.node.clientWidth !== this.width && this.redraw()).observe(this.node);
    Plot.all.push(this);
  }

  async redraw() {
    if (this.queued) return;
    this.queued = true;
    await plotlyLoaded;
    await new Promise((resume) => setTimeout(resume, 30));
    this.queued = false;
    this.width = this.node.clientWidth;
    const figure = this.width ? this.figure(this.width) : null;
    this.node.style.visibility = figure ? "" : "hidden";
    if (!figure) return;
    const first = !this.node.on;
    const config = { displayModeBar: false, typesetMath: false, showTips: false, doubleClick: false };
    await Plotly.react(this.node, figure.data, { ...figure.layout, width: this.width }, config);
    if (first) for (const [event, handle] of Object.entries(this.events)) this.node.on(event, handle);
  }

  highlight(...boxes) {
    const look = { type: "rect", fillcolor: "rgba(230,159,0,0.25)", line: { width: 1, color: colour("up") } };
    if (this.node.on && this.width) Plotly.relayout(this.node, { shapes: boxes.map((box) => ({ ...look, ...box })) });
  }
}

function followTheme() {
  if (document.body.matches(".wf-alone") && matchMedia("(prefers-color-scheme: dark)").matches) {
    document.body.classList.add("dark");
  }
  const redraw = () => Plot.all.forEach((plot) => plot.redraw());
  new MutationObserver(redraw).observe(document.body, { attributeFilter: ["class"] });
}
