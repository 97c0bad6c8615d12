// A page's state without a browser, and what a visitor does to it.

import { edited } from "../../assets/web/lib/changes.js";
import { editedUndoably, opened, remembered, retyped } from "../../assets/web/lib/history.js";
import { NO_BASELINE, withSettings } from "../../assets/web/lib/request.js";
import { firstState } from "../../assets/web/lib/state.js";

const defaults = {
  fold: "input",
  unfold: null,
  merge: "trained",
  rule: "learned",
  compression: 1.25,
  groups: null,
  protect: null,
  decoder: "greedy",
  temperature: 0.7,
  max_new_tokens: 128,
  seed: 0,
  threshold: 0.1,
  max_group: 4,
  top_k: 20,
  raw: false,
  thinking: false,
  expected: "",
  document: "",
};
export const BASELINE = {
  ...NO_BASELINE,
  defaults,
  usual: { ...defaults, max_new_tokens: 48 },
  whenThinking: { decoder: "sample", temperature: 0.6, max_new_tokens: 1024 },
  folds: {
    input: {
      slider: "compression",
      compression: 1.25,
      merges: ["trained", "untrained", "drop"],
      rules: { learned: { uses: ["compression", "max_group"] }, attention: { uses: null } },
    },
    cache: {
      slider: "cache_compression",
      compression: 4,
      merges: ["trained", "drop"],
      rules: { learned: { uses: ["compression", "merge", "forecaster"] } },
    },
  },
  decoders: { greedy: { uses: [] } },
  models: ["here", "plain", "thinker"],
  traits: {
    plain: { chat: true, takes_system: true, can_think: false },
    thinker: { chat: true, takes_system: true, can_think: false, always_thinks: true },
  },
};

/** A finished run with a token for each letter. */
export function resultOf(prompt, settings = {}, model = "here") {
  const tokens = [...prompt].map((text) => ({ id: text.codePointAt(0), text, role: "user" }));
  const answer = { steps: [{ id: settings.seed ?? 0 }], text: "Paris" };
  return {
    prompt,
    settings: { ...BASELINE.usual, ...settings },
    model: { name: model, merge: "trained" },
    tokens,
    groups: tokens.map((_, place) => ({ tokens: [place] })),
    attention: { masked: true },
    compression: { ratio: 1 },
    standard: answer,
    grouped: answer,
    following: answer,
    agreement: {},
    timings: { total_s: 1 },
  };
}

const EXAMPLE = { kind: "example", name: "an example" };

export const start = () => firstState(resultOf("Example"), EXAMPLE, [], BASELINE);
export const type = (state, prompt) => retyped(state, { ...state.request, prompt });
export const set = (state, changes) => edited(state, withSettings(state.request, changes));
export const act = (state, name, changes) =>
  editedUndoably(state, name, withSettings(state.request, changes));
export const openExample = (state, prompt) => opened(state, resultOf(prompt), EXAMPLE);
export const openFile = (state, result) => opened(state, result, { kind: "file", name: "r.json" });
export const pin = (state, ...prompts) => ({
  ...state,
  pins: [...state.pins, ...prompts.map((prompt) => resultOf(prompt))],
});
export const unpin = (state, prompt) =>
  remembered(
    state,
    "unpin",
    state.request,
    state.pins.filter((each) => each.prompt !== prompt),
  );
export const pinned = (state) => state.pins.map(({ prompt }) => prompt).join("");
