// This prompt's KL against compression, beside the random control and the shipped evaluation.

class SweepView {
  constructor(evaluations) {
    this.evaluations = evaluations;
    this.plot = new Plot("sweep", () => this.figure());
  }

  // The largest evaluation with a random control. Another model's or adapter's would mislead.
  get shipped() {
    const { name, adapter, merge } = this.result.model;
    return this.evaluations.filter(({ file, model, rows }) => (
      file === "xquad_en.jsonl" && model.name === name && (!adapter || model.adapter === adapter)
        && rows.some((row) => row.rule === "random" && row.merge === merge)
    )).sort((a, b) => b.prompts - a.prompts)[0];
  }

  points(rule) {
    return (this.result.sweep ?? []).filter((point) => point.rule === rule);
  }

  show(result) {
    this.result = result;
    const [own, random] = [this.points("attention"), this.points("random")];
    const better = random.filter((point, i) => own[i]?.kl < point.kl).length;
    say("sweep-says", [
      "Higher means that the model's choices drift further from the standard answer's.",
      random.length && `On this prompt, choosing by attention drifts less than choosing at random at ${better} of ${count(random.length, "compression")}.`,
      this.shipped && `Open marks are averages over ${this.shipped.prompts} passages with questions, with 95% intervals.`,
    ].filter(Boolean).join(" "));
    this.plot.redraw();
  }

  figure() {
    if (!this.result) return null;
    const looks = { attention: ["down", "circle", "solid", "by attention"], random: ["up", "square", "dash", "at random"] };
    const data = Object.entries(looks).flatMap(([rule, [hue, symbol, dash, words]]) => {
      const own = this.points(rule);
      const rows = this.shipped?.rows.filter((row) => row.rule === rule && row.merge === this.result.model.merge) ?? [];
      const marker = { color: colour(hue), size: 9, symbol };
      const gaps = (side) => rows.map(({ kl }) => Math.abs(kl[side] - kl.value));
      return [
        { name: `this prompt, ${words}`, x: own.map((p) => p.ratio), y: own.map((p) => p.kl), mode: "lines+markers", marker, line: { dash } },
        {
          name: `evaluation, ${words}`, x: rows.map((row) => row.ratio), y: rows.map((row) => row.kl.value), mode: "markers",
          marker: { ...marker, size: 12, symbol: `${symbol}-open` },
          error_y: { array: gaps("high"), arrayminus: gaps("low"), color: colour(hue), thickness: 1 },
        },
      ].filter((trace) => trace.x.length);
    });
    return data.length ? {
      data,
      layout: baseLayout({
        height: 360, showlegend: true, dragmode: false,
        xaxis: axis({ title: { text: "Compression reached (tokens per group)" }, ticksuffix: "×" }),
        yaxis: axis({ title: { text: "Drift (KL, bits)" }, rangemode: "tozero", showgrid: true, hoverformat: ".3f" }),
      }),
    } : null;
  }
}
