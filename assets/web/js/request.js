// The request that the page holds: the Gradio controls' values, hand-made groups and earlier turns.

const UNDOES_HAND_GROUPS = ["prompt", "rule", "compression", "raw"];
const CHANGES_GROUPS = [...UNDOES_HAND_GROUPS, "threshold", "max_group", "system", "thinking", "seed"];

class PageRequest {
  constructor(setup, writeControls) {
    Object.assign(this, { setup, writeControls, values: { prompt: "", ...setup.defaults }, earlier: [] });
  }

  get settings() {
    const { prompt, ...settings } = this.values;
    return { ...settings, ...this.setup.fixed };
  }

  get body() {
    const { prompt } = this.values;
    return { prompt: this.earlier.length ? [...this.earlier, { role: "user", content: prompt }] : prompt, settings: this.settings };
  }

  get controlValues() {
    return this.setup.controls.map((name) => this.values[name]);
  }

  // `prompt` is a text or a list of messages.
  restore(prompt, settings) {
    const turns = Array.isArray(prompt) ? prompt : [{ role: "user", content: prompt }];
    const last = turns.findLastIndex((turn) => turn.role === "user");
    this.earlier = turns.slice(0, last);
    this.values = { ...this.setup.defaults, ...settings, ...this.setup.fixed, prompt: turns[last].content };
    this.writeControls();
  }

  // Takes the controls' values in, and returns the names of those that changed.
  read(controlValues) {
    const { controls, defaults, thinkingDefaults } = this.setup;
    // A text box turns every line ending into \n, which is not the visitor's doing.
    const plain = (value) => (typeof value === "string" ? value.replace(/\r\n?/g, "\n") : value);
    const changed = controls.filter((name, i) => plain(controlValues[i]) !== plain(this.values[name]));
    for (const name of changed) this.values[name] = controlValues[controls.indexOf(name)];
    if (changed.includes("prompt")) this.earlier = [];
    if (changed.some((name) => UNDOES_HAND_GROUPS.includes(name))) this.values.groups = null;
    if (changed.includes("thinking")) {
      const [from, to] = this.values.thinking ? [defaults, thinkingDefaults] : [thinkingDefaults, defaults];
      for (const name of ["temperature", "top_p"]) if (this.values[name] === from[name]) this.values[name] = to[name];
      this.writeControls();
    }
    return changed;
  }
}
