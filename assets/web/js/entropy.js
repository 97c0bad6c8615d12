// Each step's entropy difference, and the top five tokens of the step that is pointed at.

class EntropyView {
  constructor() {
    this.plot = new Plot("entropy", (width) => this.figure(width), {
      plotly_hover: ({ points }) => this.point("standard", points[0].x - 1),
    });
  }

  get pairs() {
    const { standard, following } = this.result ?? {};
    return (following?.steps ?? []).flatMap((after, i) => {
      const before = standard.steps[i];
      return before ? { before, after, diff: after.entropy - before.entropy } : [];
    });
  }

  show(result) {
    this.result = result;
    const { pairs } = this;
    const most = pairs.reduce((best, pair, i) => (Math.abs(pair.diff) > Math.abs(pairs[best].diff) ? i : best), 0);
    this.plot.redraw();
    if (!result.agreement) {
      say("entropy-says", result.standard ? "Each step appears as it is written." : "Press Run to see how unsure the model is at each step.");
      return $("top-five").replaceChildren();
    }
    const { before, diff } = pairs[most];
    say("entropy-says", "To compare fairly, the model reads the groups but is fed the standard answer. " + (diff === 0
      ? "Grouping changed nothing at any step."
      : `Grouping made it less sure (bars up) at ${pairs.filter((pair) => pair.diff > 0).length} of ${count(pairs.length, "step")}. `
        + `The largest change is at ${named(stepLabel(before))}: ${Math.abs(diff).toFixed(2)} bits ${diff > 0 ? "less sure" : "surer"}.`)
      + " The lines show how much each new token spreads the model's attention (the attention-entropy difference, in bits).");
    this.showTopFive("standard", most);
  }

  figure(width) {
    const { pairs } = this;
    if (!pairs.length) return null;
    const x = pairs.map((_, i) => i + 1);
    const line = (name, side, style) => ({
      name, x, y: pairs.map((pair) => pair[side].attention_entropy_diff), yaxis: "y2", hoverinfo: "none",
      mode: pairs.length > 1 ? "lines" : "markers", line: style,
    });
    const tried = pairs.flatMap(({ before }, i) => (before.candidates ?? []).map((candidate) => ({ ...candidate, step: i + 1 })));
    const label = (step) => tickLabel(stepLabel(pairs[step - 1].before));
    return {
      data: [
        {
          name: "entropy_diff", type: "bar", x, y: pairs.map((pair) => pair.diff), showlegend: false, hoverinfo: "none",
          marker: { color: pairs.map((pair) => colour(pair.diff > 0 ? "up" : "down")) },
        },
        line("from tokens", "before", { color: colour("soft"), width: 2 }),
        line("from groups", "after", { color: colour("up"), width: 2, dash: "dot" }),
        {
          name: "candidates (★ won)", mode: "markers", yaxis: "y2", hoverinfo: "text",
          x: tried.map((c) => c.step), y: tried.map((c) => c.attention_entropy_diff), text: tried.map((c) => tickLabel(c.text)),
          marker: { size: 10, color: colour("down"), symbol: tried.map((c) => (c.chosen ? "star" : "diamond-open")) },
        },
      ],
      layout: baseLayout({
        height: 400, hovermode: "x", dragmode: false, margin: { l: 64, r: 10, t: 8, b: 84 },
        legend: { orientation: "h", x: 0, y: 0.34, yanchor: "bottom" },
        xaxis: axis({ ...ticks(1, pairs.length, 0.75 * width - 60, label), tickangle: -90, anchor: "y2", range: [0.4, pairs.length + 0.6] }),
        yaxis: axis({ title: { text: "← surer · less sure → (bits)", font: { size: 12 } }, domain: [0.47, 1], showgrid: true }),
        yaxis2: axis({ title: { text: "attention spread", font: { size: 12 } }, domain: [0, 0.33], showgrid: true }),
      }),
    };
  }

  point(lane, index) {
    if (!this.result[lane]?.steps[index]) return;
    const shared = lane === "standard" || index <= (partingStep(this.result) ?? Infinity);
    light($("answers"), $(lane).children[index]);
    this.plot.highlight(...(shared ? [{ yref: "paper", y0: 0, y1: 1, x0: index + 0.5, x1: index + 1.5 }] : []));
    this.showTopFive(shared ? "standard" : lane, index);
  }

  showTopFive(lane, index) {
    const column = (title, step) => step && el("div", {},
      el("h3", {}, title, el("small", {}, `${step.entropy.toFixed(2)} bits`)),
      step.top.map(({ text, probability }) => el("div", { class: "wf-chance", style: `--share: ${100 * probability}%` },
        el("span", {}, spelled(text)), el("span", {}, percent(probability)))));
    const at = (name) => this.result[name].steps[index];
    if (!at(lane)) return;
    const where = `Token ${index + 1}, ${named(stepLabel(at(lane)))}`;
    $("top-five").replaceChildren(
      el("p", { class: "wf-readout" }, lane === "standard"
        ? `${where}: the five likeliest choices. Point at any token of an answer to see its own.`
        : `${where}: the answers have parted by now, so there is no standard step to compare it with.`),
      el("div", { class: "wf-pair" }, lane === "standard"
        ? [column("From tokens", at("standard")), column("From groups, following", at("following"))]
        : column("From groups", at("grouped"))),
    );
  }
}
