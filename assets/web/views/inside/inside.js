// Inside the selected group: why it was joined, what it resembles, and how the answer reads it.

import { bar, byId, el, onClick, say, table } from "../../lib/dom.js";
import { pieceName } from "../../lib/pieces.js";
import { Plot } from "../../lib/plot.js";
import { isFinished, isTyped } from "../../lib/result.js";
import { spelled } from "../../lib/whitespace.js";
import { percent, sentences } from "../../lib/wording.js";
import { groupName } from "../groups/chips.js";
import { attentionFigure } from "./figure.js";

/** @import { Group, Inside, Option, Result } from "../../lib/result-types.js" */
/** @import { State } from "../../lib/state.js" */
/** @import { Store } from "../../lib/store.js" */
/** @import { Abilities } from "../abilities.js" */

/** @param {State} state */
export function insideOnShow({ shown: { result }, openGroup }) {
  return result.insides?.find(({ group }) => group === openGroup) ?? null;
}

/**
 * @param {Store} store
 * @param {Abilities} can
 */
export function mountInside(store, can) {
  const plot = new Plot("inside");
  /** @param {State} state */
  const groupOf = ({ shown, openGroup }) =>
    openGroup === null ? null : shown.result.groups[openGroup];
  onClick("close-inside", () => store.set({ openGroup: null }));
  onClick("keep-group", () => can.keep?.(groupOf(store.state)?.text ?? ""));

  store.watch(
    (state) => ({
      group: groupOf(state),
      tokens: state.shown.result.tokens,
      canKeep: Boolean(can.keep) && !state.request.settings.groups && !state.lesson,
    }),
    ({ group, tokens, canKeep }) => {
      byId("inside").hidden = !group;
      if (!group) return;
      byId("keep-group").hidden = !canKeep || !isTyped(group, tokens) || !group.text.trim();
      say("inside-title", `Inside ${groupName(group, tokens)}`);
      const joins = (group.joined ?? []).slice(0, group.tokens.length - 1).map((why, i) => {
        const [left, right] = [i, i + 1].map((at) => pieceName(tokens, group.tokens[at]));
        return el("li", {}, `${left} and ${right} were joined because ${why}.`);
      });
      byId("joins").replaceChildren(...joins);
    },
  );
  store.watch(
    (state) => ({ news: news(state, groupOf(state), can) }),
    (part) => say("inside-says", part.news),
  );
  store.watch(
    (state) => ({ inside: insideOnShow(state) }),
    ({ inside }) => {
      const { result } = store.state.shown;
      const steps = result.standard?.steps ?? [];
      byId("inside-found").replaceChildren(
        ...(inside ? [nearest(inside), ...lens(inside, result)] : []),
      );
      say("attended", inside ? attended(inside) : "");
      plot.draw((width) => inside && attentionFigure(inside, steps, width));
    },
  );
}

/**
 * Why there is no more to see, if there isn't.
 * @param {State} state
 * @param {Group | null} group
 * @param {Abilities} can
 */
function news(state, group, can) {
  const { result } = state.shown;
  if (!group || insideOnShow(state)) return "";
  if (group.tokens.length === 1) return "A single token: the model reads it as it is.";
  if (result.model.merge === "checkpoint") return "A checkpoint's groups can't be looked into.";
  if (!can.run) return "This result was saved without a look inside this group.";
  if (!isFinished(result)) return "Once there are answers, you will see what this group holds.";
  return state.work.inside || state.work.explain
    ? "Looking inside…"
    : "It couldn't be looked into.";
}

/** @param {Inside} inside */
function nearest({ nearest: neighbours }) {
  const hint = el("small", {}, "cosine similarity: 1 is the same direction");
  const bars = neighbours.map(({ text, similarity }) =>
    bar(spelled(text), similarity.toFixed(2), similarity),
  );
  return el("div", {}, el("h3", {}, "The tokens most like its vector", hint), bars);
}

/**
 * @param {Inside} inside
 * @param {Result} result
 */
function lens({ group, lens: depths }, { groups, tokens }) {
  /** @param {Option[]} guesses */
  const likeliest = (guesses) => {
    const all = guesses.map(
      ({ text, probability }) => `“${spelled(text)}” ${percent(probability)}`,
    );
    const [first] = guesses;
    if (!first) return "";
    const chance = el("small", {}, percent(first.probability));
    return el("span", { title: all.join(", ") }, spelled(first.text), " ", chance);
  };
  // A group may have many tokens but the layers are few, so the layers are the columns.
  const layers = depths.map(({ depth }) => `Layer ${depth}`);
  const whole = ["The group", ...depths.map((each) => likeliest(each.group))];
  const apart = groups[group].tokens.map((place, i) => [
    pieceName(tokens, place),
    ...depths.map((each) => likeliest(each.tokens[i] ?? [])),
  ]);
  const how = sentences(
    "This is the logit lens: the next token that the model would guess if it stopped at that layer.",
    "Early guesses are often nonsense. A good group guesses as its last token does unmerged.",
  );
  return [
    table("What it expects next, beside its tokens unmerged", ["At", ...layers], [whole, ...apart]),
    el("p", { class: "wf-aside" }, how),
  ];
}

/** @param {Inside} inside */
export function attended({ attention, attention_apart: apart }) {
  /** @param {number[]} shares */
  const most = (shares) => `${(100 * Math.max(...shares)).toFixed(1)}%`;
  return sentences(
    "How much each step of the original answer looks here, averaged over all layers and heads:",
    `at most ${most(attention)} at the group, and ${most(apart)} at its tokens unmerged.`,
  );
}
