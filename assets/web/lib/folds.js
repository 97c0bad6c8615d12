// Each fold's words and abilities. No other module names a fold, so a new one is one more row.
//
// What only a server can know, such as the rules that its user has registered, is in the
// baseline's `folds`. Whether each head has its own groups is plain from a result.

/** @import { MarkerSymbol } from "plotly.js" */
/** @import { Fold } from "./result-schema.js" */

/**
 * @typedef {object} FoldRow
 * @property {Fold} name the value of the setting `fold`, which also reads as in "the input fold"
 * @property {string} when it folds, as its stop on the switch says
 * @property {string} knows by then
 * @property {string} saves
 * @property {"groups" | "unfold"} mendSetting the setting that takes an explanation's mend
 * @property {string[]} ignoredSettings those whose controls keep their value, but are not sent
 * @property {boolean} usesAdapter whether its merges and its evaluation depend on the adapter
 * @property {boolean} rulesEvict whether a rule drops tokens unless it says that it uses `merge`
 * @property {boolean} reachesTemplate whether it folds the chat template and earlier turns too
 * @property {Fold | null} offersInstead the fold to suggest where this one does badly
 * @property {"shorter" | "once" | "whole"} reading whether the model reads fewer positions, reads
 *   what is folded once for all questions, or reads the whole prompt for each
 * @property {string | null} advantage why its saving can't be compared with another fold's
 * @property {string} learnedRule what its learned rule is, after "The input fold's learned rule"
 * @property {Map<string, string>} publishedRules the names that their authors gave them
 * @property {string} hue of its lines among those of other folds
 * @property {MarkerSymbol} symbol of its pinned runs
 */

const PUBLISHED_CACHE_RULES = new Map([
  ["snapkv", "SnapKV"],
  ["ada-snapkv", "Ada-KV"],
  ["kvzip", "KVzip"],
  ["streaming", "StreamingLLM"],
]);

/**
 * The first is the default, and that of results from before there were several.
 * @type {FoldRow[]}
 */
export const FOLDS = [
  {
    name: "input",
    when: "before reading",
    knows: "only the words",
    saves: "time, some memory",
    mendSetting: "groups",
    ignoredSettings: [],
    usesAdapter: true,
    rulesEvict: false,
    reachesTemplate: false,
    offersInstead: "cache",
    reading: "shorter",
    advantage: null,
    learnedRule: "is a small network that never sees attention",
    publishedRules: new Map(),
    hue: "up",
    symbol: "circle",
  },
  {
    name: "document",
    when: "while reading",
    knows: "the text",
    saves: "rereading, memory",
    mendSetting: "unfold",
    ignoredSettings: ["max_group"],
    usesAdapter: false,
    rulesEvict: true,
    reachesTemplate: true,
    offersInstead: "cache",
    reading: "once",
    advantage: "has read the text before it folds, but not the question",
    learnedRule: "never sees the question, and forecasts what any question may need",
    publishedRules: PUBLISHED_CACHE_RULES,
    hue: "down",
    symbol: "diamond",
  },
  {
    name: "cache",
    when: "after the question",
    knows: "the question too",
    saves: "the most memory",
    mendSetting: "unfold",
    ignoredSettings: ["max_group"],
    usesAdapter: false,
    rulesEvict: true,
    reachesTemplate: true,
    offersInstead: null,
    reading: "whole",
    advantage: "has read the text and the question before it folds, so it knows what to keep",
    learnedRule: "has seen the question, and forecasts what its answer and later turns will need",
    publishedRules: PUBLISHED_CACHE_RULES,
    hue: "edge-2",
    symbol: "square",
  },
];

/** @param {string | undefined} name */
export function foldNamed(name) {
  return FOLDS.find((fold) => fold.name === name) ?? FOLDS[0];
}

/**
 * Returns the fold of a request or a result.
 * @param {{settings: {fold?: string}}} source
 */
export function foldOf({ settings }) {
  return foldNamed(settings.fold);
}
