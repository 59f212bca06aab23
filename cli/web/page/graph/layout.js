// Places boxes in rows, top to bottom, with a bend wherever an arrow passes a row.

import { Graph, layout } from "../vendor/dagre.esm.js";
import { settle } from "./settle.js";
import { shelve, stack } from "./shelf.js";
import { backward, matters, skeleton } from "./skeleton.js";

export const boxHeight = 30;
const [boxGap, bendGap, fanRow] = [24, 9, 5];
const ruler = new OffscreenCanvas(1, 1).getContext("2d");

function widthOf(box) {
  ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(box.label).width) + (box.folded ? 28 : 0) + (box.used ? 84 : 36);
}

// rank has the library choose each box's row, and the order within rows.
function rank(boxes, arrows, back) {
  const id = new Map(boxes.map((box, i) => [box, `n${i}`])); // it uses them as keys of plain objects
  const ends = (a) => ({ v: id.get(back.has(a) ? a.head : a.tail), w: id.get(back.has(a) ? a.tail : a.head), name: `e${arrows.indexOf(a)}` });
  const g = new Graph({ multigraph: true }).setGraph({ ranksep: 10 });
  for (const box of boxes) g.setNode(id.get(box), { width: 100, height: 10 });
  for (const fan of Map.groupBy(arrows, (a) => a.tail).values()) {
    // A wide fan goes in several rows.
    fan.toSorted((a, b) => matters(b) - matters(a)).forEach((a, i) =>
      g.setEdge(ends(a), { weight: matters(a) ? 8 : 1, minlen: 1 + Math.floor(i / fanRow) }));
  }
  layout(g);
  const bendsOf = (a) => g.edge(ends(a)).points.slice(1, -1).filter((_, i) => i % 2); // the others are between rows
  return { at: (box) => g.node(id.get(box)), bendsOf: (a) => (back.has(a) ? bendsOf(a).reverse() : bendsOf(a)) };
}

function compute(allBoxes, allArrows, aspect) {
  const [back, chains] = [backward(allArrows), shelve(allArrows)];
  const shelved = new Set(chains.flatMap((chain) => chain.boxes));
  const boxes = allBoxes.filter((box) => !shelved.has(box));
  const arrows = allArrows.filter((a) => !shelved.has(a.head) && (matters(a) || !back.has(a)));
  const ranked = rank(boxes, arrows, back);
  const point = ({ x, y }, width) => ({ x, y, width, ties: [] });
  const places = new Map(boxes.map((box) => [box.id, point(ranked.at(box), widthOf(box) + boxGap)]));
  const bends = new Map(arrows.map((a) => [a.id, ranked.bendsOf(a).map((p) => point(p, matters(a) ? 2 * bendGap : bendGap))]));
  const most = Math.max(...arrows.map((a) => a.count), 1);
  for (const a of arrows) {
    const [chain, weight] = [[places.get(a.tail.id), ...bends.get(a.id), places.get(a.head.id)], 1 + 8 * (a.change ? 1 : Math.sqrt(a.count / most))];
    chain.slice(1).forEach((p, i) => {
      p.ties.push({ point: chain[i], weight });
      chain[i].ties.push({ point: p, weight });
    });
  }
  const inOrder = [...places.values(), ...[...bends.values()].flat()].sort((a, b) => a.y - b.y || a.x - b.x);
  const rows = [...Map.groupBy(inOrder, (p) => Math.round(p.y)).values()];
  settle(rows);
  const shelf = chains.length ? stack(chains, rows, (box) => widthOf(box) + boxGap) : [];
  for (const [id, p] of shelf) (rows[p.row] ??= []).push(places.set(id, p).get(id));
  for (const a of chains.flatMap((chain) => chain.arrows)) bends.set(a.id, []);
  const points = rows.flat();
  const left = Math.min(...points.map((p) => p.x - p.width / 2));
  const width = Math.max(...points.map((p) => p.x + p.width / 2)) - left;
  const pitch = Math.max(56, Math.min(chains.length ? 56 : 84, (width * aspect) / rows.length)); // rows spread out if there is height to spare
  rows.forEach((row, i) => row.forEach((p) => Object.assign(p, { x: p.x - left, y: boxHeight / 2 + i * pitch })));
  const boxPlaces = new Map([...places].map(([id, p]) => [id, { x: p.x, y: p.y, width: p.width - boxGap }]));
  const corner = shelf[0]?.[1];
  const caption = corner && { x: corner.x - (corner.width - boxGap) / 2, y: corner.y - boxHeight - 2 };
  return { width, height: boxHeight + (rows.length - 1) * pitch, boxes: boxPlaces, bends, caption };
}

let cached = { width: 1, height: 1, boxes: new Map(), bends: new Map() };

// place returns the same object for as long as nothing has to move.
export function place({ boxes, arrows, whole }, aspect) {
  const drawn = skeleton(arrows, whole);
  const key = JSON.stringify([boxes.map((box) => [box.id, box.used]), drawn.map((a) => [a.id, matters(a)])]);
  if (key !== cached.key && boxes.length) cached = { key, ...compute(boxes, drawn, aspect) };
  return cached;
}
