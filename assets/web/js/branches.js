// The entropy decoders' branch points: every candidate, and why one won.

const DECODERS = {
  entropy: {
    title: "The entropy decoder",
    other: "entropy-original",
    rule: "The lowest value wins: the token that adds least spread to attention. One with under a tenth of the top chance can't win.",
  },
  "entropy-original": {
    title: "The original decoder",
    other: "entropy",
    rule: "The lowest value wins, however unlikely the token. It applies softmax twice, which flattens attention, so its values lie close together.",
  },
};

class BranchesView {
  // `findOther(result, decoder)` resolves to the same request under another decoder.
  constructor(findOther) {
    this.findOther = findOther;
  }

  show(result) {
    const decoder = DECODERS[result.settings.decoder];
    this.result = result;
    $("branches").hidden = !(decoder && result.agreement);
    if ($("branches").hidden) return;
    $("own-branches").replaceChildren(...this.describe(result));
    const compare = async (event) => {
      event.target.textContent = "Running…";
      const other = await this.findOther(result, decoder.other);
      if (this.result !== result) return;
      if (other) $("other-branches").replaceChildren(...this.describe(other));
      else this.show(result);
    };
    const title = `Compare with ${DECODERS[decoder.other].title.toLowerCase()}`;
    $("other-branches").replaceChildren(this.findOther ? button(title, compare) : "");
  }

  describe({ settings, standard, grouped }) {
    const { title, rule } = DECODERS[settings.decoder];
    const lane = (name, answer) => [
      el("h3", {}, name, answer.score !== undefined && el("small", {}, `score ${answer.score}`)),
      el("p", { class: "wf-readout" }, shorten(answer.text, 200)),
      ...answer.steps.flatMap((step, i) => (step.candidates?.length ? this.table(step.candidates, i) : [])),
    ];
    return [
      el("h3", {}, title),
      el("p", { class: "wf-says" }, rule),
      el("div", { class: "wf-scroll", tabindex: 0, role: "group", "aria-label": title }, lane("From tokens", standard), lane("From groups", grouped)),
    ];
  }

  table(candidates, index) {
    const verdict = (c) => (c.chosen ? "★ won: lowest eligible value" : c.eligible ? "higher value" : "too unlikely");
    const cells = (tag, texts) => texts.map((text) => el(tag, {}, text));
    return el("table", {},
      el("caption", {}, `Token ${index + 1}`),
      el("tr", {}, cells("th", ["Candidate", "Chance", "Value", "Outcome"])),
      candidates.map((c) => el("tr", { class: c.chosen && "wf-won" },
        cells("td", [spelled(c.text), percent(c.probability), c.value.toPrecision(4), verdict(c)]))));
  }
}
