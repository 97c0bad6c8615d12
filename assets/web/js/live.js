// The live page: follows the controls, runs the model, and hands each result to the viewer.

const TYPING_PAUSE_MS = 150;

class LivePage {
  constructor(setup, recorded, request) {
    Object.assign(this, { setup, request, epoch: 0 });
    this.viewer = new Viewer(recorded.evaluations, {
      editGroups: setup.fixed.rule ? null : (sizes) => this.editGroups(sizes),
      fetchMap: (layer, head) => this.attempt(() => channels.attention.call({ ...this.shownRequest(), layer, head })),
      findOther: (result, decoder) => this.gallery.twin(result, decoder)
        || this.attempt(() => channels.run.call(this.shownRequest({ decoder }))),
    });
    const open = (result, status) => this.open(result, status);
    this.gallery = new Gallery(recorded, open);
    new Files(setup, () => ({ ...request.settings, groups: null }), (...opened) => { this.gallery.lesson.leave(); open(...opened); });
    const click = (name, work) => $(name).addEventListener("click", () => this.attempt(work));
    click("run-sweep", () => this.sweep());
    click("make-link", () => this.makeLink());
    click("save-html", async () => download("wordfold-result.html", await (await ask("export", this.viewer.savable)).blob()));
    $("dots").addEventListener("change", () => this.thresholdDragged());
    addEventListener("hashchange", () => this.attempt(() => this.openLink()));
  }

  async attempt(work) {
    try {
      return await work();
    } catch (error) {
      showError(error);
      $("error").scrollIntoView({ block: "nearest" });
      return null;
    }
  }

  // For adding to the result on show, which only the model that made it may do.
  shownRequest(changes = {}) {
    const { messages, prompt, settings, model } = this.viewer.result;
    return { prompt: messages ?? prompt, settings: { ...settings, ...changes }, made_by: model };
  }

  // Whatever was under way was for a request that has now changed.
  interrupt() {
    clearTimeout(this.pause);
    this.epoch += 1;
    for (const name of ["run", "sweep", "attention"]) channels[name].cancel();
    this.gallery.mark(null);
    $("link").hidden = true;
  }

  open(result, status) {
    this.interrupt();
    this.request.restore(result.messages ?? result.prompt, result.settings);
    const turns = this.request.earlier.length;
    this.viewer.show(result, turns ? `${status} The prompt follows ${count(turns, "earlier turn")}.` : status);
  }

  controlsChanged(values) {
    const changed = this.request.read(values);
    if (changed.some((name) => CHANGES_GROUPS.includes(name))) {
      this.interrupt();
      this.pause = setTimeout(() => this.preview(), TYPING_PAUSE_MS);
    } else if (changed.length && !channels.run.current) {
      say("status", "The settings have changed. Press Run to use them.");
    }
  }

  thresholdDragged() {
    if (this.request.values.rule !== "relations" || this.setup.fixed.rule) return;
    this.request.values.threshold = Number($("dots").value);
    this.request.writeControls();
    this.interrupt();
    this.preview();
  }

  editGroups(sizes) {
    const largest = this.request.values.max_group;
    if (sizes?.some((size) => size > largest)) {
      return say("reason", `A group holds ${count(largest, "token")} at most. Raise “Largest group” under More settings.`);
    }
    this.request.values.groups = sizes;
    this.interrupt();
    return this.preview();
  }

  // One preview at a time: the next starts when this ends, with whatever has been typed by then.
  async preview() {
    this.wanted = this.epoch;
    if (this.previewing) return;
    this.previewing = true;
    for (let epoch; epoch !== this.epoch && this.wanted === this.epoch;) {
      epoch = this.epoch;
      const current = () => epoch === this.epoch;
      try {
        const result = await channels.groups.call(this.checkedBody(), (message) => current() && this.showWaiting(message));
        if (result && current()) this.viewer.show(result, "These groups are live. Press Run for the answers.");
      } catch (error) {
        if (current()) this.refused(error);
      }
    }
    this.previewing = false;
  }

  // The server checks too; this only spares it a huge upload.
  checkedBody() {
    const { length } = this.request.values.prompt;
    const { PROMPT_CHARACTERS, PROMPT_TOKENS } = this.setup.limits;
    if (length <= 2 * PROMPT_CHARACTERS) return this.request.body;
    throw new Error(`The prompt has about ${count(length, "character")}; the limits are ${count(PROMPT_CHARACTERS, "character")} and ${count(PROMPT_TOKENS, "token")}.`);
  }

  refused(error) {
    showError(error);
    say("status", "The views below are from before.");
  }

  showWaiting({ loading, place }) {
    if (loading) say("status", `${loading}…`);
    if (place !== undefined) say("status", place ? `Waiting: you are number ${place} in the queue.` : "Reading the prompt…");
  }

  async run(values) {
    this.request.read(values);
    this.interrupt();
    this.gallery.lesson.leave();
    showError(null);
    say("status", "Running…");
    let partial;
    const onMessage = (message) => {
      this.showWaiting(message);
      if (message.folded) {
        partial = { ...message.folded, standard: { steps: [] }, grouped: { steps: [] }, following: { steps: [] } };
        this.viewer.show(partial, "Reading the prompt…");
      }
      if (message.steps) {
        for (const [lane, steps] of Object.entries(message.steps)) partial[lane].steps.push(...steps);
        this.viewer.update(partial);
        say("status", "Writing…");
      }
    };
    try {
      const result = await channels.run.call(this.checkedBody(), onMessage);
      if (!result) return;
      const status = `Done in ${result.timings.total_s.toFixed(1)} s.`;
      if (!partial) return this.viewer.show(result, status);
      this.viewer.update(result);
      say("status", status);
    } catch (error) {
      this.refused(error);
    }
  }

  stop() {
    if (channels.run.current || channels.sweep.current) say("status", "Stopped.");
    for (const name of ["run", "sweep", "attention", "batch"]) channels[name].cancel();
  }

  async sweep() {
    const [{ tokens }, points, label] = [this.viewer.result, [], $("run-sweep").textContent];
    if (channels.sweep.current) return;
    say("run-sweep", "Running… (Stop ends it)");
    try {
      await channels.sweep.call(this.shownRequest(), ({ point }) => {
        if (!point || this.viewer.result.tokens !== tokens) return;
        points.push(point);
        this.viewer.update({ ...this.viewer.result, sweep: points });
      });
    } finally {
      say("run-sweep", label);
    }
  }

  async makeLink() {
    const payload = await askJson("make-link", this.request.body);
    const link = `${location.origin}${location.pathname}#link=${payload}`;
    Object.assign($("link"), { value: link, hidden: false }).select();
    await navigator.clipboard?.writeText(link).catch(() => {}); // it stays selected, to copy by hand
  }

  async openLink() {
    if (!location.hash.startsWith("#link=")) return;
    const { prompt, settings } = await askJson("open-link", { payload: location.hash.slice("#link=".length) });
    this.interrupt();
    this.request.restore(prompt, settings);
    await this.preview();
  }
}

async function announceLoading() {
  const note = el("p", { role: "status", id: "wf-loading" });
  $("status").after(note);
  for (let status; !(status = await askJson("status").catch(() => ({ news: "The server isn't answering" }))).ready;) {
    note.textContent = `${status.news}… The examples and the lesson work meanwhile.`;
    await new Promise((resume) => setTimeout(resume, 1000));
  }
  note.remove();
}

wordfold.startLive = async (setup, writeControls) => {
  const request = new PageRequest(setup, writeControls);
  let page;
  let early; // what the visitor did before the page was ready
  wordfold.controlValues = () => request.controlValues;
  for (const name of ["run", "stop", "controlsChanged"]) {
    wordfold[name] = (values) => (page ? page[name](values) : (early = [name, values]));
  }
  plotlyLoaded = new Promise((onload) => document.head.append(el("script", { src: "page/plotly.js", onload })));
  const recorded = await askJson("recorded");
  while (!($("examples") && $("files") && channels.batch)) await new Promise((resume) => setTimeout(resume, 20));
  page = new LivePage(setup, recorded, request);
  request.writeControls = () => {};
  page.gallery.load(recorded.examples[0].name);
  request.writeControls = writeControls;
  if (early) page[early[0]](early[1]);
  announceLoading();
  page.attempt(() => page.openLink());
};
