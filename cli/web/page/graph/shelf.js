// A router with many ports has a wide fan of outputs, most of them unused. Those go on a shelf beside the graph.

import { matters } from "./skeleton.js";

const fewest = 7;

// shelve returns the chains of boxes that hang unused from a wide fan, each with the arrows along it.
export function shelve(arrows) {
  const [leaving, entering] = [Map.groupBy(arrows, (a) => a.tail), Map.groupBy(arrows, (a) => a.head)];
  function chainOf(first) {
    const chain = { boxes: [], arrows: [] };
    for (let arrow = first; chain.boxes.length < 4; ) {
      const onward = leaving.get(arrow.head) ?? [];
      if (matters(arrow) || entering.get(arrow.head).length > 1 || onward.length > 1) break;
      chain.boxes.push(arrow.head);
      if (!onward.length) return [chain];
      chain.arrows.push((arrow = onward[0]));
    }
    return [];
  }
  const byName = (a, b) => a.boxes[0].label.localeCompare(b.boxes[0].label, "en", { numeric: true });
  return [...leaving.values()].map((fan) => fan.flatMap(chainOf)).filter((chains) => chains.length >= fewest).flat().sort(byName);
}

// stack sets the chains in columns, left of the upper rows, and returns a point for each box.
export function stack(chains, rows, widthOf) {
  const depth = Math.max(...chains.map((chain) => chain.boxes.length));
  const width = Math.max(...chains.flatMap((chain) => chain.boxes.map(widthOf)));
  const columns = Math.ceil(chains.length / Math.max(1, Math.floor((0.65 * Math.max(rows.length, 12)) / depth)));
  const lastRow = depth * Math.ceil(chains.length / columns);
  const right = Math.min(...rows.slice(0, lastRow + 1).flat().map((p) => p.x - p.width / 2)) - 30;
  return chains.flatMap((chain, i) => chain.boxes.map((box, step) =>
    [box.id, { x: right - (columns - (i % columns) - 0.5) * width, row: 1 + depth * Math.floor(i / columns) + step, width }]));
}
