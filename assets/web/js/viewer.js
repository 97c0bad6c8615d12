// One result in, every view drawn. The same viewer serves the live page, exports and the site.

class Viewer {
  // `can` holds what a model behind the page allows: editGroups, fetchMap and findOther.
  constructor(evaluations, can = {}) {
    followTheme();
    this.heatmap = new HeatmapView(can.fetchMap);
    this.groups = new GroupsView((group) => this.heatmap.point(group), can.editGroups);
    this.entropy = new EntropyView();
    this.answers = new AnswersView((lane, index) => this.entropy.point(lane, index));
    this.branches = new BranchesView(can.findOther);
    this.sweep = new SweepView(evaluations);
    $("save-json").addEventListener("click", () => download("wordfold-result.json", JSON.stringify(this.savable)));
  }

  show(result, status) {
    this.groups.show(result);
    this.heatmap.show(result);
    this.answers.clear();
    this.update(result);
    showError(null);
    say("status", status);
    say("model", `${result.model.name} · ${MERGES[result.model.merge]}`);
    if ($("saved-prompt")) say("saved-prompt", result.prompt);
  }

  // The same groups, with more of the answers.
  update(result) {
    this.result = result;
    for (const view of [this.answers, this.entropy, this.branches, this.sweep]) view.show(result);
    offerFigures(result);
  }

  // An unfinished run is saved as its groups alone, which is a whole result.
  get savable() {
    const { standard, grouped, following, ...folded } = this.result;
    return this.result.agreement ? this.result : folded;
  }
}

wordfold.showSaved = ({ result, evaluations }) => new Viewer(evaluations).show(result, "A saved result.");

wordfold.dumpFigures = (saved) => {
  wordfold.showSaved(saved);
  document.body.classList.remove("dark");
  dumpFigures(saved.result);
};
