// The pinned runs as numbered points: drift against compression.

import { axis, baseLayout } from "../../lib/figure.js";
import { foldOf } from "../../lib/folds.js";
import { cacheRatio } from "../../lib/result.js";
import { colour } from "../../lib/theme.js";

/** @import { Figure } from "../../lib/figure.js" */
/** @import { Finished } from "../../lib/result-types.js" */

const LOWEST_TOP_BITS = 0.1;
const HEADROOM = 1.15;
// So that the numbers of runs that fall on one spot can all be read.
const SIDES = /** @type {const} */ (["top left", "top right", "middle right", "middle left"]);

/**
 * @param {Finished[]} pins
 * @returns {Figure | null}
 */
export function pinsFigure(pins) {
  if (!pins.length) return null;
  const ratios = pins.map((pin) => cacheRatio(pin));
  const drifts = pins.map((pin) => pin.agreement.kl);
  return {
    data: pins.map((pin, i) => ({
      x: [ratios[i]],
      y: [drifts[i]],
      text: [`${i + 1}: ${foldOf(pin).name}`],
      mode: "text+markers",
      textposition: SIDES[i],
      cliponaxis: false,
      hoverinfo: "none",
      marker: { color: colour(`edge-${i}`), size: 12, symbol: foldOf(pin).symbol },
    })),
    layout: baseLayout({
      height: 240,
      showlegend: false,
      dragmode: false,
      xaxis: axis({
        title: { text: "The cache is smaller by" },
        ticksuffix: "×",
        range: [0.9, HEADROOM * Math.max(...ratios)],
      }),
      yaxis: axis({
        title: { text: "Drift (KL, bits)" },
        showgrid: true,
        range: [0, HEADROOM * Math.max(LOWEST_TOP_BITS, ...drifts)],
      }),
    }),
  };
}
