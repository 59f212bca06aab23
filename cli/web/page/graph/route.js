// Turns places into curves, and finds room for their labels.

import { boxHeight } from "./layout.js";

const within = (x, box) => Math.max(box.x - box.width / 2 + 14, Math.min(box.x + box.width / 2 - 14, x));

// lean is a curve's slope at a point: upright at its ends and turns, and never so flat as to touch a box that it passes.
function lean(points, i) {
  if (i === 0 || i === points.length - 1) return 0;
  const [before, after] = [i - 1, i + 1].map((j) => (points[j].x - points[i].x) / (points[j].y - points[i].y));
  return before * after > 0 ? Math.sign(after) * Math.min(Math.abs(before), Math.abs(after), 0.7) : 0;
}

// route returns an arrow's curve, with its tip and the spots that a label could take.
export function route(places, arrow) {
  const [tail, head, bends] = [places.boxes.get(arrow.tail.id), places.boxes.get(arrow.head.id), places.bends.get(arrow.id) ?? []];
  const down = head.y >= tail.y ? 1 : -1;
  const port = (box, toward, side) => ({ x: within(box.x + (toward.x - box.x) * 0.35 + (down < 0 ? 24 : 0), box), y: box.y + side * (boxHeight / 2) });
  const tip = port(head, bends.at(-1) ?? tail, -down);
  const stops = [port(tail, bends[0] ?? head, down), ...bends, { x: tip.x, y: tip.y - down * 5 }].map((p, i, all) => ({ ...p, lean: lean(all, i) }));
  // It runs straight while it passes a row.
  const shifted = (p, dy) => ({ ...p, x: p.x + p.lean * dy, y: p.y + dy });
  const points = stops.flatMap((p, i) => (i === 0 || i === stops.length - 1 ? [p] : [shifted(p, -11 * down), shifted(p, 11 * down)]));
  const middles = points.slice(1).map((p, i) => ({ x: (points[i].x + p.x) / 2, y: (points[i].y + p.y) / 2 }));
  const handle = (i, y) => `${shifted(points[i], y - points[i].y).x} ${y}`;
  return {
    curve: `M${points[0].x} ${points[0].y}${middles.map(({ y }, i) => `C${handle(i, y)} ${handle(i + 1, y)} ${points[i + 1].x} ${points[i + 1].y}`).join("")}`,
    tip, point: `M${tip.x} ${tip.y}l-4 ${-7 * down}h8z`,
    spots: middles.map((p, i) => ({ ...p, slant: Math.abs(points[i].x - points[i + 1].x) })),
  };
}

const size = { width: 46, height: 13 };
const overlap = (a, b) => Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;

// label gives the busiest arrows first a spot that covers nothing. One that finds none goes without.
export function label(arrows, obstacles) {
  const taken = [...obstacles];
  return arrows.toSorted((a, b) => b.count - a.count).flatMap((arrow) => {
    const tries = arrow.spots.flatMap((p) => (p.slant > 60 ? [0, 28, -28] : [28, -28, 46, -46]).map((shift) => ({ ...size, x: p.x + shift, y: p.y })));
    const spot = tries.find((rectangle) => !taken.some((other) => overlap(rectangle, other)));
    if (!spot) return [];
    taken.push(spot);
    return [{ ...arrow, spot }];
  });
}
