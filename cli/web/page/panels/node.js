// The details of the chosen node, edge or folded group.

import { chart } from "../chart.js";
import { fill, h } from "../dom.js";
import { duration, short } from "../format.js";
import { goTo } from "../graph/picture.js";
import { groupOf } from "../graph/shape.js";
import { own } from "../rates.js";
import { findNode, graph, latest, select, state, table, toggleFold } from "../state.js";
import { edgeEditor, nodeEditor } from "./editor.js";
import { listing } from "./overview.js";

const running = (name) => table("graph").find((row) => row.node === name);
const perSecond = (rate) => (rate ? `${short(rate)}/s` : "");
const of = (name, pick) => (moment) => (moment.nodes.has(name) ? pick(moment.nodes.get(name)) ?? 0 : 0);

export function nodePanel() {
  const element = h("div", { class: "stack wide" });
  let [shown, parts] = [null, []];
  return { element, draw() {
    const { node, group, from, to } = state.selected ?? {};
    const row = findNode(node ?? from);
    // Forms are made again only when what they offer has changed, or typing would be lost.
    const key = JSON.stringify([state.selected, state.role, row && [Object.keys(row.to), row.type, row.edited, row.state]]);
    if (key !== shown) {
      shown = key;
      parts = group ? groupParts(group) : !row ? noParts() : node ? nodeParts(row) : edgeParts(from, to);
      fill(element, parts.map((part) => part.element ?? part));
    }
    for (const part of parts) part.draw?.();
  } };
}

const noParts = () => [h("p", { class: "empty" }, "Choose a node or an edge in the picture to see its traffic, or to change it.")];

const drawn = (list, rows) => ({ element: list.element, draw: () => list.draw(rows()) });

function nodeParts(row) {
  const name = row.node;
  const charts = [
    chart("Packets a second", [{ tone: "in", of: of(name, (n) => n.packets) }, { tone: "bad", label: "dropped", of: of(name, (n) => n.dropped) }]),
    chart("Cost of a packet", [{ tone: "warn", of: of(name, (n) => n.cost) }], duration),
  ];
  const now = () => latest()?.nodes.get(name);
  const tags = [groupOf(row), row.kind !== "processing" && row.kind, row.type, row.state !== "running" && "taken out for panicking"];
  return [
    h("div", {}, h("h2", { class: "title" }, name), h("p", { class: "tags" }, tags.filter(Boolean).map((tag) => h("span", {}, tag))), h("p", {}, row.help)),
    { element: h("div", { class: "pairs" }, charts.map((c) => c.element)), draw: () => charts.forEach((c) => c.draw()) },
    nodeEditor(row),
    drawn(listing(["Edge to", "Now", "In all"], ({ id }) => select({ from: name, to: id })), () =>
      Object.keys(row.to).map((to) => ({ id: to, cells: [to, perSecond(now()?.to.get(to)), short(own(running(name)?.to, to))] }))),
    drawn(listing(["Drops because", "Now", "In all"]), () =>
      [...new Set([...Object.keys(running(name)?.dropped ?? {}), ...row.drops])].map((reason) => {
        const rate = now()?.drops.get(reason);
        return { id: reason, tone: rate ? "dropping" : "", cells: [reason, perSecond(rate), short(own(running(name)?.dropped, reason))] };
      })),
  ];
}

function edgeParts(from, to) {
  const end = (name) => h("button", { class: "link", onclick: () => goTo(name) }, name);
  return [h("h2", { class: "title" }, end(from), " → ", end(to)), chart("Packets a second", [{ tone: "in", of: of(from, (n) => n.to.get(to)) }]), edgeEditor(from, to)];
}

function groupParts(group) {
  return [
    h("h2", { class: "title" }, group), h("div", { class: "row" }, h("button", { onclick: () => toggleFold(group) }, "Unfold")),
    drawn(listing(["Node", "Packets", "Cost", "Drops"], ({ id }) => goTo(id)), () => graph().filter((row) => groupOf(row) === group).map(({ node }) => {
      const now = latest()?.nodes.get(node);
      return { id: node, cells: [node, perSecond(now?.packets), now ? duration(now.cost) : "", perSecond(now?.dropped)] };
    })),
  ];
}
