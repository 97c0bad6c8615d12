// What a result holds for each head, and which head is on show.

import { OWN_LAYER, resolvedLayer, sameLayer } from "./look.js";
import { onceEach } from "./once.js";
import { range } from "./range.js";
import { coveredCount, uncoveredCount } from "./result.js";

/** @import { Attention, FoldedCache, Group, LayerChoice } from "./result-types.js" */
/** @import { Overview, Result } from "./result-types.js" */
/** @import { State } from "./state.js" */

// As `FoldedCache` and `Overview` in the result's schema have it.
const [AT_CUTOFF, LEVELS_PER_DECADE, HIGHEST_LEVEL] = [128, 16, 255];

/** @param {string} base64 */
function bytesOf(base64) {
  return Array.from(atob(base64), (letter) => letter.charCodeAt(0));
}

/** @param {Pick<State, "shown" | "layer">} state */
export function layerOnShow({ shown, layer }) {
  return resolvedLayer(layer, shown.result.cache);
}

/** @param {LayerChoice} choice */
export function headName({ layer, head }) {
  return head === null ? `layer ${layer}` : `layer ${layer}, head ${head}`;
}

/** Each token that the fold doesn't cover stands alone, after the head's own groups. */
const groupsOfSizes = onceEach((/** @type {number[]} */ sizes, /** @type {Result} */ result) => {
  const { tokens } = result;
  const alone = range(0, uncoveredCount(result)).map(() => 1);
  let end = 0;
  return [...sizes, ...alone].map((size) => {
    end += size;
    const places = range(end - size, end);
    return { tokens: places, text: places.map((at) => tokens[at].text).join(""), reason: "" };
  });
});

/**
 * @param {Pick<State, "shown" | "layer">} state
 * @returns {Group[]}
 */
export function groupsOnShow(state) {
  const { result } = state.shown;
  const { cache, groups } = result;
  const { layer, head } = layerOnShow(state);
  return cache ? groupsOfSizes(cache.groups[layer][head ?? 0], result) : groups;
}

const scoresOfHead = onceEach((/** @type {number[]} */ _, /** @type {string} */ packed) =>
  bytesOf(packed).map((level) => (level ? 10 ** ((level - AT_CUTOFF) / LEVELS_PER_DECADE) : null)),
);

/**
 * For each token, that of its pair with the next.
 * @param {Pick<State, "shown" | "layer">} state
 */
export function scoresOnShow(state) {
  const { cache, choice } = state.shown.result;
  const { layer, head } = layerOnShow(state);
  if (!cache) return choice?.scores;
  const packed = cache.scores?.[layer]?.[head ?? 0];
  return packed ? scoresOfHead(cache.groups[layer][head ?? 0], packed) : undefined;
}

/**
 * For each token that the fold covers: how many heads hold it in a slot of its own, and how firmly.
 * A head's firmness is the token's score as a multiple of the cut-off, or 1 where none decided.
 */
export const keepersOf = onceEach(
  (/** @type {FoldedCache} */ cache, /** @type {Result} */ result) => {
    const keepers = range(0, coveredCount(result)).map(() => ({ count: 0, firmness: 0 }));
    const drops = result.model.merge === "drop";
    const packed = cache.scores?.flat();
    for (const [head, sizes] of cache.groups.flat().entries()) {
      const scores = packed?.[head] ? scoresOfHead(sizes, packed[head]) : [];
      let last = -1;
      for (const size of sizes) {
        last += size;
        if (size > 1 && !drops) continue;
        // A merged token stands alone only if it parts from both of its neighbours.
        const deciding = (drops ? [last] : [last - 1, last]).flatMap((at) => scores[at] ?? []);
        keepers[last].count += 1;
        keepers[last].firmness += deciding.length ? Math.min(...deciding) : 1;
      }
    }
    return keepers;
  },
);

/** By layer and head. */
export const coarseMaps = onceEach(
  (/** @type {Overview} */ { block, maps }, /** @type {number} */ tokens) => {
    const cells = range(0, Math.ceil(tokens / block));
    /** @type {(packed: string) => Attention} */
    const unpacked = (packed) => {
      const levels = bytesOf(packed);
      const weights = cells.map((row) =>
        cells.map((column) => {
          const level = levels[(row * (row + 1)) / 2 + column] ?? 0;
          return column > row ? null : (level / HIGHEST_LEVEL) ** 2;
        }),
      );
      return { masked: true, block, weights };
    };
    return maps.map((heads) => heads.map(unpacked));
  },
);

/**
 * Whether the attention of the head on show is at hand, token by token.
 * @param {Pick<State, "shown" | "layer" | "layerAttention">} state
 */
export function hasAttention(state) {
  return sameLayer(layerOnShow(state), state.layerAttention ?? OWN_LAYER);
}
