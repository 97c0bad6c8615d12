// Both answers, where they part, and what was saved beside what was lost.

const MERGES = { trained: "trained merge", untrained: "untrained merge", checkpoint: "fine-tuned checkpoint" };

class AnswersView {
  constructor(onPoint) {
    for (const lane of ["standard", "grouped"]) {
      roving($(lane), (node) => node && onPoint(lane, Number(node.dataset.index)));
    }
  }

  clear() {
    for (const lane of ["standard", "grouped"]) $(lane).replaceChildren();
  }

  // Only new steps are added, so that streaming never redraws what is being read.
  show(result) {
    const parted = partingStep(result);
    for (const lane of ["standard", "grouped"]) {
      const box = $(lane);
      const steps = result[lane]?.steps ?? [];
      const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
      for (const i of range(box.children.length, steps.length)) {
        box.append(el("span", { "data-index": i, tabindex: i ? -1 : 0 }, visible(steps[i].text, true)));
      }
      if (!result.agreement && atEnd) box.scrollTop = box.scrollHeight;
      box.dataset.stop = result[lane]?.stop ?? "";
      box.lastChild?.classList.toggle("wf-end", result[lane].stop === "end");
      // A part of a character has no text to mark; the whole character comes a step or two later.
      if (parted !== null) {
        const shown = steps.findIndex((step, i) => i >= parted && step.text);
        box.children[shown < 0 ? parted : shown]?.classList.add("wf-parted");
      }
    }
    say("merge", MERGES[result.model.merge]);
    say("answers-says", this.sentence(result, parted));
    $("ledger").replaceChildren(...(result.agreement ? this.ledger(result) : []));
  }

  sentence(result, parted) {
    if (!result.standard) return "Press Run to see both answers.";
    const warning = result.model.merge === "untrained" ? " This merge is untrained: a weighted average, which damages answers." : "";
    if (parted === null) return result.agreement ? `The two answers are identical.${warning}` : "No difference so far.";
    const [one, other] = [result.standard, result.grouped].map(({ steps }) => (
      steps[parted] ? named(stepLabel(steps[parted])) : "nothing"
    ));
    const opening = parted ? `agree for ${count(parted, "token")}, then part` : "part at the very first token";
    return `The answers ${opening} (underlined): ${one} against ${other}.${warning}`;
  }

  ledger({ standard, grouped, agreement, timings }) {
    const list = (title, rows) => el("div", {}, el("h3", {}, title), el("dl", {}, rows.map(([name, value]) => (
      el("div", {}, el("dt", {}, name), el("dd", {}, value))
    ))));
    const megabytes = (lane) => (lane.cache_bytes / 1e6).toFixed(1);
    const reading = [timings.standard_prefill_s, timings.grouping_s + timings.grouped_prefill_s].map((s) => s.toFixed(2));
    return [
      list("Saved", [
        ["Positions, with template", `${standard.prefill_positions} → ${grouped.prefill_positions}`],
        ["Memory (cache)", `${megabytes(standard)} → ${megabytes(grouped)} MB`],
        [`Reading time${timings.reused?.length ? " (one reused)" : ""}`, `${reading.join(" → ")} s`],
        ["Attention work (estimate)", `${percent(1 - (grouped.prefill_positions / standard.prefill_positions) ** 2)} less`],
      ]),
      list("Lost", [
        ["Drift (KL; 0 is none)", `${agreement.kl.toFixed(3)} bits`],
        ["Steps with a new favourite", percent(1 - agreement.top1)],
        ["First difference", agreement.first_divergence === null ? "none" : `token ${agreement.first_divergence + 1}`],
      ]),
    ];
  }
}

function partingStep(result) {
  if (result.agreement) return result.agreement.first_divergence;
  const other = result.grouped?.steps ?? [];
  const at = result.standard?.steps.findIndex((step, i) => other[i] && other[i].id !== step.id) ?? -1;
  return at < 0 ? null : at;
}
