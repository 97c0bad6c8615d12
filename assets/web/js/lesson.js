// The lesson: read, predict, and only then see.

class Lesson {
  constructor(steps, loadExample) {
    Object.assign(this, { steps, loadExample });
    $("start-lesson").addEventListener("click", () => this.go(0));
  }

  go(number) {
    const step = this.steps[number];
    const outcome = el("div", { role: "status" });
    const last = number === this.steps.length - 1;
    const next = button(last ? "Finish, and try your own prompt" : "Next", () => (last ? this.leave(true) : this.go(number + 1)));
    const options = step.options.map((option, chosen) => button(option, () => {
      if (outcome.firstChild) return;
      options[chosen].setAttribute("aria-pressed", true);
      options[step.right].prepend("✓ ");
      const verdict = chosen === step.right ? "Right. " : "Not this time. ";
      outcome.append(el("p", { class: "wf-says" }, el("strong", {}, verdict), step.reveal));
      next.classList.add("wf-strong");
      $("grid").dataset.lesson = step.view;
      $("lesson").scrollIntoView();
    }, { class: "wf-button wf-option" }));
    this.loadExample(step.example);
    $("grid").dataset.lesson = "veiled";
    $("lesson").hidden = false;
    $("lesson").replaceChildren(
      el("h2", {}, step.title, el("small", {}, `step ${number + 1} of ${this.steps.length}`)),
      el("p", {}, step.teach),
      el("p", { class: "wf-ask" }, `Predict: ${step.ask}`),
      el("div", { class: "wf-actions" }, options),
      outcome,
      el("div", { class: "wf-actions" },
        number > 0 && button("Back", () => this.go(number - 1)), next, !last && button("Leave the lesson", () => this.leave(true))),
    );
    $("lesson").focus();
  }

  leave(refocus = false) {
    $("lesson").hidden = true;
    delete $("grid").dataset.lesson;
    if (refocus) ($("prompt")?.querySelector("textarea") ?? $("start-lesson")).focus();
  }
}
