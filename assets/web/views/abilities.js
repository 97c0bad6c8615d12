// What a view may ask of the page that it is on. A page without a model offers few of these.

/** @import { Fold } from "../lib/result-schema.js" */

/**
 * @typedef {object} Abilities
 * @property {() => void} [run]
 * @property {(place: number, starts: boolean) => void} [setBoundary] before the token at `place`
 * @property {() => void} [dropHandGroups]
 * @property {(text: string) => void} [keep] unmerged
 * @property {() => void} [explain]
 * @property {() => void} [mend]
 * @property {() => void} [settleThreshold] once the dots' slider is let go
 * @property {() => boolean} [findsAttention] whether it can add where the answers on show look
 * @property {(fold: Fold) => boolean} [hasFold] every one, if this is left out
 * @property {(fold: Fold) => void} [foldInstead]
 * @property {(prompt: string) => void} [followUp]
 * @property {() => void} [forgetEarlier] turns
 * @property {(decoder: string) => void} [tryDecoder]
 * @property {(decoder: string) => boolean} [hasTwin] always, if it is left out
 * @property {(decoder: string) => void} [findTwin]
 * @property {() => void} [sweep]
 * @property {() => void} [makeLink]
 * @property {() => void} [savePage]
 */

export {};
