// Keeps a list still while it is being read. The host sorts afresh each time, by values that change
// and among tasks that come and go, so its pages could repeat one task and skip another.

// `held` has `ids`, and the place `start` where the page begins. Returns the same for the `fresh` ids:
// known ones keep their order, a new one follows the id that it follows there, and the page stays put.
export function holdOrder(held, fresh) {
  const followers = new Map(held.ids.map(id => [id, []])), leaders = [];
  let group = leaders;
  for (const id of fresh) {
    group = followers.get(id) ?? group;
    group.push(id);
  }
  const ids = [leaders, ...followers.values()].flat();
  // None is known at first, or after a reload or a restart.
  if (held.start === 0 || leaders.length === fresh.length) return { ids, start: held.start };
  const before = held.ids.slice(0, held.start).reduce((sum, id) => sum + followers.get(id).length, leaders.length);
  return { ids, start: before };
}
