// Picks the arrows that give the picture its shape. The others are drawn only while one of their ends is chosen.

const widestFan = 5;

export const matters = (arrow) => arrow.count > 0 || arrow.change !== "";

// skeleton leaves out unused arrows: all that it can, or with plenty only those that would tangle.
export function skeleton(arrows, plenty) {
  const [leaving, entering] = [Map.groupBy(arrows, (a) => a.tail), Map.groupBy(arrows, (a) => a.head)];
  const tangles = (a) => leaving.get(a.tail).length > widestFan || entering.get(a.head).length > 3;
  const kept = new Set(arrows.filter((a) => matters(a) || (plenty && !tangles(a))));
  for (const ends of [entering, leaving]) {
    for (const some of ends.values()) if (!some.some((a) => kept.has(a))) kept.add(some[0]);
  }
  return arrows.filter((a) => kept.has(a));
}

// backward returns the arrows that close a cycle. The busiest are taken first, so that traffic runs down the page.
export function backward(arrows) {
  const next = new Map(arrows.flatMap((a) => [[a.tail, []], [a.head, []]]));
  const reaches = (from, to, seen) => from === to || (!seen.has(from) && seen.add(from) && next.get(from).some((box) => reaches(box, to, seen)));
  const rank = (a) => (a.change === "new" ? Number.MAX_VALUE : a.count);
  return new Set(arrows.toSorted((a, b) => rank(b) - rank(a)).filter((a) => {
    const closes = reaches(a.head, a.tail, new Set());
    if (closes) next.get(a.head).push(a.tail);
    else next.get(a.tail).push(a.head);
    return closes;
  }));
}
