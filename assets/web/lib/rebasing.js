// Takes one change back out of a request or a list of pins, and leaves all later changes in.

import { equal, sameTypedTokens } from "./likeness.js";
import { withSettings } from "./request.js";
import { samePin } from "./result.js";

/** @import { Request } from "./request.js" */
/** @import { Finished } from "./result-types.js" */

/**
 * Each part that went `from` one value `to` another does so again, unless it has changed since.
 * @param {Request} current
 * @param {Request} from
 * @param {Request} to
 * @returns {Request}
 */
export function rebased(current, from, to) {
  const names = Object.keys({ ...from.settings, ...to.settings });
  const untouched = names.filter((name) => equal(current.settings[name], from.settings[name]));
  const changes = Object.fromEntries(untouched.map((name) => [name, to.settings[name]]));
  const model = current.model === from.model ? to.model : current.model;
  return { ...withSettings(current, changes), model };
}

/**
 * The prompt goes together with its document, and with what holds for them alone.
 * @param {Request} request
 * @param {Request} source
 * @returns {Request}
 */
export function withTextOf(request, { prompt, earlier, model, settings }) {
  const { document, raw, groups, expected } = settings;
  return { ...withSettings(request, { document, raw, groups, expected }), prompt, earlier, model };
}

/**
 * Whether the request's hand-made groups, if it has any, were made for its tokens.
 * @param {Request} request
 * @param {Request[]} sources where they may have come from
 */
export function groupsFit(request, ...sources) {
  const { groups } = request.settings;
  /** @param {Request} source */
  const madeThem = (source) =>
    equal(source.settings.groups, groups) && sameTypedTokens(source, request);
  return !groups || sources.some(madeThem);
}

/**
 * @param {Finished[]} current
 * @param {Finished[]} from
 * @param {Finished[]} to
 */
export function rebasedPins(current, from, to) {
  /** @type {(pins: Finished[], pin: Finished) => boolean} */
  const has = (pins, pin) => pins.some((other) => samePin(pin, other));
  const kept = to.filter((pin) => has(current, pin) || !has(from, pin));
  const newer = current.filter((pin) => !has(from, pin) && !has(to, pin));
  return [...kept, ...newer];
}
