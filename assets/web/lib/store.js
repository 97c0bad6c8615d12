// Holds the one state, and tells each watcher when its own part of it has changed.

/** @import { State } from "./state.js" */

export class Store {
  #state;
  /** @type {Set<() => void>} */
  #watchers = new Set();

  /** @param {State} state */
  constructor(state) {
    this.#state = state;
  }

  /** @returns {Readonly<State>} */
  get state() {
    return this.#state;
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    this.#state = { ...this.#state, ...changes };
    for (const check of this.#watchers) check();
  }

  /**
   * Calls `react` now, and again whenever a field of what `select` picks is a different one.
   * @template {Record<string, unknown>} Part
   * @param {(state: State) => Part} select
   * @param {(part: Part) => void} react
   * @returns {() => void} a function that ends the watch
   */
  watch(select, react) {
    /** @type {Part | null} */
    let last = null;
    const check = () => {
      const part = select(this.#state);
      if (last && sameFields(last, part)) return;
      last = part; // first, since `react` may itself change the state
      react(part);
    };
    this.#watchers.add(check);
    check();
    return () => this.#watchers.delete(check);
  }
}

/**
 * @param {Record<string, unknown>} one
 * @param {Record<string, unknown>} other
 */
function sameFields(one, other) {
  return Object.keys(one).every((name) => Object.is(one[name], other[name]));
}
