// Folded groups take the theme's colours in turn.

/** @import { Group } from "../../lib/result-types.js" */

const HUES = 4;

/**
 * Each group's colour number, or null for a single token.
 * @param {Group[]} groups
 */
export function huesOf(groups) {
  let folded = 0;
  return groups.map((group) => {
    if (group.tokens.length === 1) return null;
    folded += 1;
    return (folded - 1) % HUES;
  });
}
