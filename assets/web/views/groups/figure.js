// The groups as a figure, as they are on screen.

import { directionOf } from "../../lib/direction.js";
import { groupsOnShow } from "../../lib/heads.js";
import { coveredCount, isShownWhole, isTyped, typedText } from "../../lib/result.js";
import { SPACED, boxesPicture } from "../../lib/svg.js";
import { colour } from "../../lib/theme.js";
import { spelled } from "../../lib/whitespace.js";
import { blameOnShow, tintsOf } from "../why/blame.js";
import { linesOf } from "./lines.js";

/** @import { State } from "../../lib/state.js" */
/** @import { Look } from "../../lib/svg.js" */
/** @import { Box } from "./lines.js" */

const DASHED = { "stroke-dasharray": "5 3" };

/**
 * @param {State} state
 * @param {number} width
 */
export function groupsPicture(state, width) {
  const { result } = state.shown;
  const { tokens, model } = result;
  const explanation = blameOnShow(state);
  const tints = tintsOf(explanation?.groups ?? []);
  /** @type {(box: Box) => Look} */
  const lookOf = ({ group, index, hue }) => {
    if (hue === null) {
      if (!isTyped(group, tokens)) return { fill: "none", stroke: colour("soft"), ...DASHED };
      if (group.tokens[0] >= coveredCount(result)) return { fill: "none", stroke: colour("ink") };
      return { fill: colour("well"), stroke: "none" };
    }
    const edge = { stroke: colour(`edge-${hue}`), "stroke-width": 2 };
    if (!explanation) return { fill: colour(`fill-${hue}`), ...edge };
    const { hue: tint = "harm", strength = 0 } = tints.get(index) ?? {};
    const blamed = { fill: colour(tint), "fill-opacity": strength, ...edge };
    const isToSplit = explanation.splits.includes(index);
    return { ...blamed, stroke: colour(isToSplit ? "ink" : "soft"), ...(isToSplit && DASHED) };
  };
  const withTemplate = state.templateInGroups || isShownWhole(result);
  const lines = linesOf({ groups: groupsOnShow(state), tokens }, withTemplate).map((line) =>
    line.map((box) => ({
      text: box.text,
      labels: box.group.tokens.map((at) => spelled(tokens[at].text) || "◦"),
      look: lookOf(box),
      struck: model.merge === "drop" ? box.group.tokens.length - 1 : 0,
    })),
  );
  return boxesPicture(lines, directionOf(typedText(result)) ?? "ltr", width, SPACED);
}
