// What several views need to know about a result.

import { foldOf } from "./folds.js";

/** @import { Finished, Group, Model, Result, Token } from "./result-types.js" */

// As many as a saved result may hold.
export const MOST_PINS = 4;
// In tokens, with a short system message.
const LONGEST_TEMPLATE = 32;
const MERGE_NAMES = new Map([
  ["trained", "trained merge"],
  ["untrained", "untrained merge"],
  ["drop", "tokens dropped"],
  ["checkpoint", "fine-tuned checkpoint"],
]);

/**
 * @param {Result} result
 * @returns {result is Finished}
 */
export function isFinished(result) {
  return result.agreement !== undefined;
}

/**
 * Says whether each head has groups of its own. They are then in `result.cache`.
 * @param {Result} result
 */
export function hasGroupsPerHead(result) {
  return result.cache !== undefined;
}

/**
 * Counts the tokens that the heads' groups hold. A fold that never sees the question ends before it.
 * @param {Result} result
 */
export function coveredCount({ cache, tokens }) {
  return cache?.covered ?? tokens.length;
}

/**
 * Counts the tokens after those: the question, and the end of the chat template.
 * @param {Result} result
 */
export function uncoveredCount(result) {
  return result.tokens.length - coveredCount(result);
}

/**
 * Returns the text of the user's last turn, with any document that stands in it.
 * @param {Result} result
 */
export function typedText(result) {
  return result.prompt_as_read ?? result.prompt;
}

/**
 * How many times smaller the whole prompt's cache is.
 * @param {Result} result
 */
export function cacheRatio(result) {
  const { standard, grouped, compression, tokens, groups } = result;
  if (standard?.cache_bytes && grouped?.cache_bytes) {
    return standard.cache_bytes / grouped.cache_bytes;
  }
  if (!hasGroupsPerHead(result)) return tokens.length / groups.length;
  return tokens.length / (coveredCount(result) / compression.ratio + uncoveredCount(result));
}

/**
 * Whether a group holds any of the prompt, as opposed to the chat template or the memory.
 * @param {Group} group
 * @param {Token[]} tokens
 */
export function isTyped(group, tokens) {
  return group.tokens.some((place) => tokens[place].role === "user");
}

/**
 * The result's groups as the setting `groups` takes them.
 * @param {Result} result
 */
export function sizesOf({ groups, tokens }) {
  return groups.filter((group) => isTyped(group, tokens)).map((group) => group.tokens.length);
}

/**
 * The place of a group's first token, and of its last.
 * @param {Group} group
 */
export function endsOf({ tokens }) {
  return { first: tokens[0], last: tokens[tokens.length - 1] };
}

/**
 * The first step at which the answers differ, or null if they have not.
 * @param {Result} result
 */
export function partingStep({ agreement, standard, grouped }) {
  if (agreement) return agreement.first_divergence;
  if (!standard || !grouped) return null;
  const others = grouped.steps;
  const index = standard.steps.findIndex(
    (step, i) => i < others.length && others[i].id !== step.id,
  );
  return index < 0 ? null : index;
}

/** @param {Model} model */
export function modelName({ name, memory }) {
  return memory === undefined ? name : `${name}, memory ${memory ? "on" : "off"}`;
}

/**
 * Names the fold, and what became of each group's tokens if the fold alone doesn't say.
 * @param {Result} result
 */
export function methodName(result) {
  const fold = `${foldOf(result).name} fold`;
  const merge = MERGE_NAMES.get(result.model.merge);
  return merge ? `${fold} · ${merge}` : fold;
}

/**
 * What the model reads besides the prompt. A memory is always on show, and a template on request.
 * @param {Token[]} tokens
 */
export function surroundings(tokens) {
  if (tokens[0]?.role === "memory") return "memory";
  return tokens.some(({ role }) => role === "template") ? "template" : null;
}

/**
 * Whether there is more around the prompt than a bare template, and the groups must show it.
 * @param {Result} result
 */
export function isShownWhole(result) {
  const { tokens, messages } = result;
  const around = tokens.filter(({ role }) => role !== "user").length;
  const hasMore = messages !== undefined || around > LONGEST_TEMPLATE;
  return (hasMore && foldOf(result).reachesTemplate) || surroundings(tokens) === "memory";
}

/**
 * @param {Model} one
 * @param {Model} other
 */
export function sameModel(one, other) {
  const sameReader = (one.merge === "checkpoint") === (other.merge === "checkpoint");
  return modelName(one) === modelName(other) && one.adapter === other.adapter && sameReader;
}

/**
 * Whether the model reads the same tokens and the same groups in both.
 * @param {Result} one
 * @param {Result} other
 */
export function sameInput(one, other) {
  return (
    sameModel(one.model, other.model) &&
    one.model.merge === other.model.merge &&
    sameAttention(one, other) &&
    one.compression.ratio === other.compression.ratio &&
    String(one.cache?.groups) === String(other.cache?.groups) &&
    one.groups.length === other.groups.length &&
    one.groups.every((group, i) => group.tokens[0] === other.groups[i].tokens[0])
  );
}

/**
 * Whether both lanes wrote the same in both.
 * @param {Finished} one
 * @param {Finished} other
 */
export function sameRun(one, other) {
  const lanes = /** @type {const} */ (["standard", "grouped"]);
  /** @param {Finished} result */
  const written = (result) => lanes.map((lane) => result[lane].steps.map(({ id }) => id)).join(";");
  return sameInput(one, other) && written(one) === written(other);
}

/**
 * Whether they would be one row among the pinned runs, whatever their marks.
 * @param {Finished} one
 * @param {Finished} other
 */
export function samePin(one, other) {
  return sameRun(one, other) && one.settings.rule === other.settings.rule;
}

/**
 * Whether any group could be split or looked into.
 * @param {Result} result
 */
export function isSplittable({ model, compression }) {
  return model.merge !== "checkpoint" && compression.groups < compression.tokens;
}

/**
 * Whether one heatmap serves both results.
 * @param {Result} one
 * @param {Result} other
 */
export function sameAttention(one, other) {
  return (
    one.model.name === other.model.name &&
    one.attention.masked === other.attention.masked &&
    hasGroupsPerHead(one) === hasGroupsPerHead(other) &&
    one.tokens.length === other.tokens.length &&
    one.tokens.every((token, place) => token.id === other.tokens[place].id)
  );
}
