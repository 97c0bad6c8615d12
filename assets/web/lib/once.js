/**
 * Works a thing out once for each owner, so that a watcher sees the same one again.
 * @template {object} Owner
 * @template {unknown[]} More
 * @template Thing
 * @param {(owner: Owner, ...more: More) => Thing} make
 * @returns {(owner: Owner, ...more: More) => Thing}
 */
export function onceEach(make) {
  /** @type {WeakMap<Owner, Thing>} */
  const made = new WeakMap();
  return (owner, ...more) => {
    const thing = made.get(owner) ?? make(owner, ...more);
    made.set(owner, thing);
    return thing;
  };
}
