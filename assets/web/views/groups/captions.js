// What is said of the groups.

import { groupsOnShow, headName, layerOnShow } from "../../lib/heads.js";
import { coveredCount, hasGroupsPerHead, isFinished, uncoveredCount } from "../../lib/result.js";
import { count, sentences, shorten } from "../../lib/wording.js";
import { blameOnShow, blameSentence } from "../why/blame.js";
import { groupName } from "./chips.js";
import { GLOW_KEY } from "./glow.js";

/** @import { State } from "../../lib/state.js" */

const LONGEST_NAME = 90;
const UNCOVERED_KEY = "The framed question is not folded.";

/** @param {State} state */
export function groupsLead({ shown: { result } }) {
  if (hasGroupsPerHead(result)) return "green is what it holds on to";
  return result.model.merge === "drop" ? "struck tokens are left out" : "each box is read as one";
}

/** @param {State} state */
export function groupsTitle(state) {
  const { result } = state.shown;
  const { compression } = result;
  const isPerHead = hasGroupsPerHead(result);
  const groups = isPerHead
    ? groupsOnShow(state).length - uncoveredCount(result)
    : compression.groups;
  const counts = `${count(compression.tokens, "token")} in ${count(groups, "group")}`;
  return isPerHead ? `In ${headName(layerOnShow(state))}: ${counts}` : counts;
}

/** @param {State} state */
export function groupsKey(state) {
  const { result } = state.shown;
  const { model, tokens, cache } = result;
  const explanation = blameOnShow(state);
  const merged = hasGroupsPerHead(result)
    ? "The model read every token. The head on show then kept one slot in its cache for each box, and one for each token outside a box."
    : "The model reads the tokens in a coloured box as one.";
  return sentences(
    model.merge === "drop" ? "The tokens that are struck out are dropped." : merged,
    cache ? GLOW_KEY : null,
    uncoveredCount(result) > 0 && UNCOVERED_KEY,
    explanation &&
      "The stronger the orange, the more drift goes when that group is split; blue means that splitting it adds drift.",
    Boolean(explanation?.mend) && "A dashed edge marks what the mend splits.",
    !cache && "A dot · is a space.",
    tokens.some((token) => !token.text) &&
      "A ring ◦ is a byte token: the model has no token for the character after it, and spells it in up to four pieces.",
  );
}

/**
 * @param {State} state
 * @param {boolean} editable
 */
export function reasonLine(state, editable) {
  const { request, shown, pointedGroup, mergeRefused } = state;
  const { result } = shown;
  const group = pointedGroup === null ? null : groupsOnShow(state)[pointedGroup];
  if (mergeRefused) {
    const most = count(Number(request.settings.max_group), "token");
    return `A group holds ${most} at most. Raise “Largest group” under More settings.`;
  }
  if (!group && hasGroupsPerHead(result)) return headLine(state);
  if (!group) {
    const hint = editable ? "Press a group to look inside, or a gap to merge or split." : "";
    return sentences(`${groupsTitle(state)}.`, hint);
  }
  const name = groupName(group, result.tokens);
  if (group.tokens[0] >= coveredCount(result))
    return `${name} comes with the question, and is not folded.`;
  if (hasGroupsPerHead(result))
    return `${shorten(name, LONGEST_NAME)} takes one slot in this head.`;
  const blame = blameOnShow(state)?.groups.find((each) => each.group === pointedGroup);
  if (blame && isFinished(result)) return `${name}. ${blameSentence(blame, result)}`;
  return `${name} starts here because ${group.reason}.`;
}

/**
 * Says whose groups the boxes are, since the head on show keeps far more than most.
 * @param {State} state
 */
function headLine(state) {
  const { result } = state.shown;
  const slots = groupsOnShow(state).length - uncoveredCount(result);
  return sentences(
    "Boxes: what one head, or reader, folded.",
    slots > result.compression.groups && "Others fold more.",
  );
}
