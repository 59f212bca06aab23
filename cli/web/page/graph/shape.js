// Decides which boxes and arrows the picture has, given folding, quiet nodes and edits not yet applied.

import { own } from "../rates.js";
import { graph, state, table } from "../state.js";

export const groupOf = (row) => (row.added && row.added !== row.node ? row.added : row.feature || "Graph edits");

// groups returns each group's nodes, and its hue.
export function groups(rows) {
  return [...Map.groupBy(rows, groupOf)].map(([id, members]) => ({ id, members, hue: hueOf(id) }));
}

const hues = new Map();

// hueOf steps by the golden angle, so that any number of groups stay apart.
function hueOf(group) {
  if (!hues.has(group)) hues.set(group, (260 + 137.5 * hues.size) % 360);
  return hues.get(group);
}

const edgesOf = (rows) => new Set(rows.flatMap((row) => Object.keys(row.to).map((to) => `${row.node}\n${to}`)));

// wanted returns the nodes to show. Those that the edits would delete are still among them.
function wanted(running, changed, whole) {
  const next = new Map(graph().map((row) => [row.node, row]));
  const all = [...next.values(), ...[...running.values()].filter((row) => !next.has(row.node))];
  if (whole) return all;
  const { node, from, to } = state.selected ?? {};
  const named = new Set([node, from, to, ...(state.path?.nodes ?? []), ...changed]);
  return all.filter((row) => running.get(row.node)?.packets || row.added || row.state !== "running" || named.has(row.node));
}

export function shape() {
  const running = new Map(table("graph").map((row) => [row.node, row]));
  const [before, after] = [edgesOf(table("graph")), edgesOf(graph())];
  const change = (key) => (before.has(key) === after.has(key) ? "" : after.has(key) ? "new" : "old");
  const keys = [...new Set([...after, ...before])];
  const staying = new Set(graph().map((row) => row.node));
  const whole = state.showAll || !table("graph").some((row) => row.packets);

  const boxes = new Map();
  const boxOf = new Map();
  for (const row of wanted(running, keys.filter(change).map((key) => key.split("\n")[1]), whole)) {
    const group = groupOf(row);
    const folded = state.folded.has(group);
    const id = folded ? `\t${group}` : row.node;
    if (!boxes.has(id)) boxes.set(id, { id, label: folded ? group : row.node, group, folded, hue: hueOf(group), rows: [], change: "" });
    const box = boxes.get(id);
    box.rows.push(row);
    box.used ||= running.get(row.node)?.packets > 0 || row.state !== "running";
    box.change ||= !running.has(row.node) ? "new" : !staying.has(row.node) ? "old" : "";
    boxOf.set(row.node, box);
  }

  const arrows = new Map();
  for (const key of keys) {
    const [from, to] = key.split("\n");
    const [tail, head] = [boxOf.get(from), boxOf.get(to)];
    if (!tail || !head || tail === head) continue;
    const id = `${tail.id}\n${head.id}`;
    if (!arrows.has(id)) arrows.set(id, { id, tail, head, edges: [], count: 0, change: "" });
    const arrow = arrows.get(id);
    arrow.edges.push({ from, to });
    arrow.count += own(running.get(from)?.to, to);
    arrow.change ||= change(key);
  }
  return { boxes: [...boxes.values()], arrows: [...arrows.values()], boxOf, whole };
}
