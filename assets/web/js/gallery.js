// The recorded examples and the lesson: all that works without a model.

class Gallery {
  // `open(result, status)` puts a result on the page.
  constructor({ examples, lesson }, open) {
    Object.assign(this, { examples, open });
    this.lesson = new Lesson(lesson, (name) => this.load(name));
    $("examples").replaceChildren("Examples:", ...examples.map(({ name, title }) => (
      button(title, () => { this.lesson.leave(); this.load(name); }, { "data-name": name })
    )));
    $("theme").addEventListener("click", () => document.body.classList.toggle("dark"));
  }

  load(name) {
    this.open(this.examples.find((example) => example.name === name).result, "A recorded example.");
    this.mark(name);
  }

  mark(name) {
    for (const node of $("examples").children) node.setAttribute("aria-pressed", node.dataset.name === name);
  }

  // The recorded twin of a recorded result, under another decoder.
  twin(result, decoder) {
    const recorded = this.examples.map((example) => example.result);
    return recorded.includes(result) && recorded.find((other) => other.prompt === result.prompt && other.settings.decoder === decoder);
  }
}

wordfold.startSite = (recorded) => {
  const viewer = new Viewer(recorded.evaluations, { findOther: (result, decoder) => gallery.twin(result, decoder) });
  const gallery = new Gallery(recorded, (result, status) => viewer.show(result, status));
  gallery.load(recorded.examples[0].name);
};
