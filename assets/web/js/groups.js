// The colour-coded groups, and the boundaries that can be clicked to merge or split.

const COLOURS = 4;
const isTyped = (result, group) => group.tokens.some((i) => result.tokens[i].role === "user");

class GroupsView {
  // `onEdit(sizes)` is absent where no model can run hand-made groups.
  constructor(onPoint, onEdit) {
    Object.assign(this, { onPoint, onEdit });
    $("show-template").addEventListener("change", () => this.show(this.result));
    $("undo-hand").addEventListener("click", () => onEdit(null));
    $("chips").addEventListener("click", (event) => this.toggle(event.target.dataset.cut));
    $("chips").addEventListener("pointerleave", () => this.point(null));
    roving($("chips"), (node) => this.point(node));
  }

  get editable() {
    return Boolean(this.onEdit) && this.result.model.merge !== "checkpoint";
  }

  show(result) {
    const focused = document.activeElement?.dataset.cut;
    this.result = result;
    const nodes = document.createDocumentFragment();
    let merged = 0;
    result.groups.forEach((group, index) => {
      if (!isTyped(result, group) && !$("show-template").checked) return;
      if (nodes.firstChild) nodes.append(this.cut(group.tokens[0], "Merge"));
      nodes.append(this.chip(group, index, group.tokens.length > 1 ? merged++ % COLOURS : null));
      if (group.text.endsWith("\n")) nodes.append(el("br"));
    });
    $("chips").replaceChildren(nodes);
    $("chips").querySelector("[tabindex]").tabIndex = 0;
    if (focused) $("chips").querySelector(`[data-cut="${focused}"]`)?.focus();
    $("undo-hand").hidden = !(this.editable && result.settings.groups);
    $("notes").replaceChildren(...(result.notes ?? []).map((note) => el("li", {}, note)));
    const { tokens, groups, ratio } = result.compression;
    say("groups-says", groups === tokens
      ? `Nothing is folded: ${count(tokens, "token")}, each a group of its own.`
      : `${count(tokens, "token")} became ${count(groups, "group")} (${ratio.toFixed(2)}×). `
        + "Each coloured box with a thick edge holds several tokens, which the model reads as one.");
    if (!focused) this.point(null);
  }

  chip(group, index, hue) {
    const parts = group.tokens.flatMap((i, place) => {
      const { text } = this.result.tokens[i];
      return [place > 0 && this.cut(i, "Split"), el("span", { class: text ? "wf-token" : "wf-token wf-part" }, visible(text))];
    });
    return el("span", {
      class: `wf-group${hue === null ? "" : " wf-merged"}${isTyped(this.result, group) ? "" : " wf-template"}`,
      style: hue !== null && `--fill: var(--wf-fill-${hue}); --edge: var(--wf-edge-${hue})`,
      role: "group",
      "aria-label": `${named(group.text)}, ${count(group.tokens.length, "token")}`,
      tabindex: -1,
      "data-index": index,
    }, parts);
  }

  cut(i, verb) {
    const pair = this.result.tokens.slice(i - 1, i + 1);
    if (!this.editable || pair.some((token) => token.role !== "user")) return el("span", { class: "wf-cut" });
    const title = `${verb} ${named(pair[0].text)} and ${named(pair[1].text)}`;
    return el("button", { class: "wf-cut", title, tabindex: -1, "data-cut": i });
  }

  toggle(cut) {
    if (!cut) return;
    const typed = this.result.groups.filter((group) => isTyped(this.result, group));
    const starts = new Set(typed.map((group) => group.tokens[0]));
    if (!starts.delete(Number(cut))) starts.add(Number(cut));
    const edges = [...starts, typed.at(-1).tokens.at(-1) + 1].sort((a, b) => a - b);
    this.onEdit(edges.slice(1).map((edge, i) => edge - edges[i]));
  }

  point(node) {
    const group = node && this.result.groups[node.dataset.index];
    light($("chips"), node);
    this.onPoint(group);
    say("reason", group
      ? `${named(group.text)} (${count(group.tokens.length, "token")}) starts here because ${group.reason}.`
      : "Point at a box to see why it starts there."
        + (this.editable ? " Click the gap between two tokens to merge or split them." : "")
        + " A dot · is a space."
        + (this.result?.tokens.some((token) => !token.text) ? " A ring ◦ is a part of the next character." : ""));
  }
}
