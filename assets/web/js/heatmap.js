// The attention heatmap. Its axes count tokens, so repeated words never collapse into one row.

const MOST_DOTS = 2000;

class HeatmapView {
  // `fetchMap(layer, head)` is absent where no model can run.
  constructor(fetchMap) {
    this.fetchMap = fetchMap;
    this.plot = new Plot("heatmap", (width) => this.figure(width), {
      plotly_hover: ({ points }) => this.readCell(points[0]),
      plotly_relayout: (change) => this.zoomed(change),
    });
    for (const name of ["dots", "hide-template"]) $(name).addEventListener("input", () => this.update());
    for (const name of ["layer", "head"]) $(name).addEventListener("change", () => this.choose());
    $("unzoom").addEventListener("click", () => this.setZoom(null));
  }

  show(result) {
    const ids = (of) => String([of?.attention.masked, of?.model.name, of?.tokens.map((token) => token.id)]);
    const same = ids(result) === ids(this.result);
    if (!same || result.settings.threshold !== this.result.settings.threshold) {
      $("dots").value = result.settings.threshold ?? 0.1;
    }
    this.result = result;
    if (same && this.map.layer !== undefined) return this.update();
    this.map = result.attention;
    const numbers = (total) => range(0, Math.min(Number(total) || 0, 512)).map((n) => el("option", {}, n));
    $("layer").replaceChildren(...numbers(result.model.layers || 1));
    $("head").replaceChildren(el("option", { value: "" }, "all"), ...numbers(result.model.heads));
    say("cell", "Point at a cell to read it. Drag to zoom in.");
    this.setZoom(same ? this.zoom : null);
  }

  async choose() {
    const [layer, head, tokens] = [Number($("layer").value), $("head").value, this.result.tokens];
    say("cell", "Computing…");
    const own = layer === 0 && head === "";
    const map = own ? this.result.attention : await this.fetchMap(layer, head === "" ? null : Number(head));
    const current = tokens === this.result.tokens && layer === Number($("layer").value) && head === $("head").value;
    if (!current) return;
    say("cell", map ? "Point at a cell to read it. Drag to zoom in." : "That layer couldn't be computed.");
    this.map = map ?? this.map;
    [$("layer").value, $("head").value] = [this.map.layer ?? 0, this.map.head ?? ""];
    this.update();
  }

  // The first and last token in view.
  get span() {
    const roles = this.result.tokens.map((token) => token.role);
    if (!$("hide-template").checked) return [0, roles.length - 1];
    const last = roles.lastIndexOf("user");
    return [Math.min(last, Math.max(1, roles.indexOf("user"))), last];
  }

  relations() {
    const { weights, block } = this.map;
    const [first, last] = this.span;
    const threshold = Number($("dots").value);
    // The result lists its relations token by token, which blocks can't.
    const listed = block > 1 && this.map === this.result.attention && threshold >= this.result.settings.threshold;
    const all = listed ? this.result.relations : weights.flatMap((row, i) => row.flatMap((weight, j) => (
      weight > threshold && i !== j ? { source: i * block + (block >> 1), target: j * block + (block >> 1), weight } : []
    )));
    const inView = (i) => i >= first && i <= last;
    return all.filter((r) => r.weight > threshold && inView(r.source) && inView(r.target)).sort((a, b) => b.weight - a.weight);
  }

  update() {
    const { masked, block, layer = 0, head = null } = this.map;
    const threshold = percent(Number($("dots").value));
    const found = (this.dots = this.relations());
    const text = (i) => named(this.result.tokens[i]?.text);
    say("dots-value", threshold);
    say("heatmap-says", [
      `Each row is a token looking ${masked ? "back " : ""}at the others, in layer ${layer}`
        + `${head === null ? "" : `, head ${head}`}: the stronger the colour, the more attention.`,
      masked ? "The blank half is the future, which it can't see." : "This view is unmasked: tokens may look ahead too.",
      `Dots mark ${count(found.length, "relation")} above ${threshold}`
        + (found.length && block === 1 ? `; the strongest is ${text(found[0].source)} to ${text(found[0].target)}.` : "."),
      !$("hide-template").checked && masked && "The first token is often a sink, where spare attention collects.",
      found.length > MOST_DOTS && `Only the strongest ${MOST_DOTS} are drawn.`,
      this.result.groups.some((group) => group.tokens.length > 1) && "Orange squares are folded groups.",
      block > 1 && `The prompt is long, so each cell is a block of ${block} × ${block} tokens and shows its strongest weight.`,
    ].filter(Boolean).join(" "));
    this.plot.redraw();
  }

  figure(width) {
    if (!this.result) return null;
    const { weights, block } = this.map;
    const [first, last] = this.span;
    const [from, to] = [Math.floor(first / block), Math.floor(last / block) + 1];
    const edges = [first - 0.5, last + 0.5];
    const view = this.zoom ?? { x: edges, y: edges };
    const size = Math.min(width, 640, 260 + 36 * (last - first));
    const label = (i) => tickLabel(this.result.tokens[i]?.text ?? "");
    const tokenAxis = ([low, high], text, more) => axis({
      ...ticks(Math.ceil(low), Math.floor(high), size - 120, label),
      title: { text, standoff: 4 }, zeroline: false, fixedrange: false, ...more,
    });
    const dots = this.dots.slice(0, MOST_DOTS);
    const cell = (size - 120) / (view.y[1] - view.y[0]);
    const start = from * block + (block - 1) / 2;
    return {
      data: [
        {
          type: "heatmap", z: weights.slice(from, to).map((row) => row.slice(from, to)),
          x0: start, y0: start, dx: block, dy: block, zmin: 0, zauto: false, hoverinfo: "none", hoverongaps: false,
          zmax: weights.slice(from, to).reduce((most, row) => Math.max(most, ...row.slice(from, to)), 0.01),
          colorscale: [[0, colour("heat-0")], [0.15, colour("heat-1")], [1, colour("heat-2")]],
          colorbar: { thickness: 8, len: 0.5, y: 0.75, xpad: 2, tickformat: ".0%", outlinewidth: 0 },
        },
        ...this.borders(first, last, cell),
        {
          name: "relations", mode: "markers", x: dots.map((r) => r.target), y: dots.map((r) => r.source), hoverinfo: "skip",
          marker: { size: Math.max(3, Math.min(9, cell / 2)), color: "#fff", line: { color: "#000", width: 1 } },
        },
      ],
      layout: baseLayout({
        height: size, showlegend: false,
        xaxis: tokenAxis(view.x, "…looks at this token", { range: [...view.x], tickangle: -90 }),
        yaxis: tokenAxis(view.y, "This token…", { range: [view.y[1], view.y[0]] }),
      }),
    };
  }

  // A thin line between all groups where there is room, and a square around each folded one.
  borders(first, last, cell) {
    const trace = (name, paths, line) => ({
      name, mode: "lines", hoverinfo: "skip", line,
      x: paths.flatMap(([x]) => [...x, null]), y: paths.flatMap(([, y]) => [...y, null]),
    });
    const boxes = this.result.groups.map(({ tokens }) => [tokens[0] - 0.5, tokens.at(-1) + 0.5])
      .filter(([low, high]) => high > first && low < last);
    const [near, far] = [first - 0.5, last + 0.5];
    const lines = cell < 6 ? [] : boxes.flatMap(([low]) => [[[low, low], [near, far]], [[near, far], [low, low]]]);
    const squares = boxes.filter(([low, high]) => high - low > 1).map(([a, b]) => [[a, b, b, a, a], [a, a, b, b, a]]);
    return [
      trace("borders", lines, { color: colour("card"), width: 1 }),
      trace("groups", squares, { color: colour("up"), width: cell < 3 ? 1 : 2 }),
    ];
  }

  zoomed(change) {
    if (!("xaxis.range[0]" in change || "yaxis.range[0]" in change)) return;
    const rangeOf = (name) => [...this.plot.node.layout[name].range].sort((a, b) => a - b);
    this.setZoom({ x: rangeOf("xaxis"), y: rangeOf("yaxis") });
  }

  setZoom(zoom) {
    this.zoom = zoom;
    $("unzoom").hidden = !zoom;
    this.update();
  }

  readCell({ x, y, z }) {
    const { block } = this.map;
    const words = (centre) => {
      const start = Math.round(centre - (block - 1) / 2);
      return named(this.result.tokens.slice(start, start + block).map((token) => token.text).join(""));
    };
    say("cell", `${words(y)} gives ${block > 1 ? "up to " : ""}${(100 * z).toFixed(1)}% of its attention to ${words(x)}.`);
  }

  point(group) {
    if (!group) return this.plot.highlight();
    const [low, high] = [group.tokens[0] - 0.5, group.tokens.at(-1) + 0.5];
    this.plot.highlight({ xref: "paper", x0: 0, x1: 1, y0: low, y1: high }, { yref: "paper", y0: 0, y1: 1, x0: low, x1: high });
  }
}
