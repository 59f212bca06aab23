// Draws the graph. Elements stay from one second to the next, so focus and animation do too.

import { $, classes, keep, say, set, svg } from "../dom.js";
import { duration, short, sum } from "../format.js";
import { latest, select, state, toggleFold } from "../state.js";
import { drawGrip } from "./grip.js";
import { boxHeight, place } from "./layout.js";
import { label, route } from "./route.js";
import { shape } from "./shape.js";
import { aspect, resize, reveal } from "./viewport.js";

let current = { boxes: [], arrows: [], boxOf: new Map() };
let places = null;

const ratesOf = (name) => latest()?.nodes.get(name);
const total = (box, key) => sum(box.rows, (row) => ratesOf(row.node)?.[key] ?? 0);

export const chosenBox = () => current.boxOf.get(state.selected?.node) ?? current.boxes.find((box) => box.folded && box.group === state.selected?.group);
export const placedBoxes = () => current.boxes.map((box) => ({ box, ...places.boxes.get(box.id) }));

// along returns the box that the busiest arrow leads to from another, or comes from.
export function along(box, forward) {
  const ways = current.arrows.filter((a) => (forward ? a.tail : a.head) === box && places.bends.has(a.id) && a.change !== "old");
  return ways.toSorted((a, b) => b.count - a.count).map((a) => (forward ? a.head : a.tail))[0];
}

// choose selects a box and moves the keyboard to it.
export function choose(box) {
  select(box.folded ? { group: box.group } : { node: box.id });
  $("#nodes").kept.get(box.id)?.element.focus({ preventScroll: true });
  reveal(places.boxes.get(box.id));
}

// goTo shows a node by its name, even one that was hidden.
export function goTo(name) {
  select({ node: name });
  if (current.boxOf.get(name)?.folded) toggleFold(current.boxOf.get(name).group);
  select({ node: name });
  if (current.boxOf.has(name)) choose(current.boxOf.get(name));
}

export function draw() {
  current = shape();
  const moved = places;
  places = place(current, aspect());
  if (places !== moved) resize(places);
  set($("#shelf"), { ...places.caption, visibility: places.caption ? "visible" : "hidden" });

  const steps = (state.path?.nodes ?? []).map((name) => current.boxOf.get(name)).filter(Boolean);
  const walked = new Set(steps.slice(1).map((box, i) => `${steps[i].id}\n${box.id}`));
  const chosen = chosenBox();
  const costliest = Math.max(...current.boxes.map((box) => total(box, "share")), 1e-12);
  $("#picture").classList.toggle("tracing", steps.length > 0);
  keep($("#nodes"), current.boxes.map((box) => ({
    ...box, box, ...places.boxes.get(box.id), chosen: box === chosen, tabStop: box === (chosen ?? current.boxes[0]),
    step: steps.indexOf(box) + 1, ends: state.path?.dropped && box === steps.at(-1), heat: total(box, "share") / costliest,
  })), makeBox);

  const arrows = current.arrows.map((arrow) => ({
    ...arrow, ...route(places, arrow), walked: walked.has(arrow.id), near: arrow.tail === chosen || arrow.head === chosen,
    chosen: arrow.edges.some((e) => e.from === state.selected?.from && e.to === state.selected?.to),
    rate: sum(arrow.edges, (e) => ratesOf(e.from)?.to.get(e.to) ?? 0),
  })).filter((a) => places.bends.has(a.id) || a.near || a.chosen || a.walked);
  const busiest = Math.max(...arrows.map((a) => a.rate), 1);
  keep($("#edges"), arrows.map((a) => ({ ...a, weight: Math.sqrt(a.rate / busiest) })), makeArrow);
  const obstacles = placedBoxes().flatMap((b) => [
    { ...b, height: boxHeight }, ...(total(b.box, "dropped") ? [{ x: b.x + b.width / 2 - 4, y: b.y - boxHeight / 2 - 2, width: 58, height: 15 }] : []),
  ]);
  keep($("#labels"), label(arrows.filter((a) => a.rate), obstacles), makeLabel);
  drawGrip(arrows.find((a) => a.chosen));
}

function makeBox() {
  const y = -boxHeight / 2;
  const [back, frame] = [svg("rect", { class: "back", y: y + 4, height: boxHeight, rx: 8 }), svg("rect", { class: "frame", y, height: boxHeight, rx: 8 })];
  const [bar, dot] = [svg("rect", { class: "cost", y: -y - 4, height: 2.5, rx: 1.25 }), svg("circle", { class: "dot" })];
  const [name, cost, drops, number] = ["name", "figure", "drops", "number"].map((kind) => svg("text", { class: kind }));
  const hint = svg("title");
  const badge = svg("rect", { class: "badge", y: y - 9, height: 15, rx: 7.5 });
  const element = svg("g", { role: "button" }, hint, back, frame, bar, dot, number, name, cost, badge, drops);
  return { element, update(b) {
    const [left, packets, dropped] = [-b.width / 2, Math.max(...b.rows.map((row) => ratesOf(row.node)?.packets ?? 0)), total(b, "dropped")];
    const out = b.rows.some((row) => row.state !== "running");
    const figure = out ? "out" : packets ? duration((total(b, "share") * 1e9) / packets) : "";
    element.style.transform = `translate(${b.x}px, ${b.y}px)`;
    element.style.setProperty("--hue", b.hue);
    set(element, {
      class: classes("box", b.folded && "folded", b.chosen && "chosen", !packets && "idle", out && "out", b.step && "walked", b.ends && "ends", b.change),
      "data-node": !b.folded && b.id, tabindex: b.tabStop ? 0 : -1, "aria-pressed": String(b.chosen),
      "aria-label": `${b.label}${b.folded ? ", folded" : ""}, ${short(packets)} packets and ${short(dropped)} drops a second`,
      onclick: () => select(b.folded ? { group: b.group } : { node: b.id }), ondblclick: () => toggleFold(b.group),
    });
    set(frame, { x: left, width: b.width });
    set(back, { x: left + 4, width: b.width });
    set(bar, { x: left + 8, width: b.heat > 0.03 ? (b.width - 16) * b.heat : 0 });
    set(dot, { cx: left + 13, r: b.step ? 8 : 4 });
    say(set(number, { x: left + 13 }), b.step ? String(b.step) : "");
    say(set(name, { x: left + 24 }), b.folded ? `${b.label} (${b.rows.length})` : b.label);
    say(set(cost, { x: -left - 8 }), figure);
    say(set(drops, { x: -left - 4, y: y - 1.5 }), dropped ? `−${short(dropped)}/s` : "");
    const badgeWidth = dropped ? 10 + 6.4 * drops.textContent.length : 0;
    set(badge, { x: -left - 4 - badgeWidth / 2, width: badgeWidth });
    say(hint, b.folded ? b.rows.map((row) => row.node).join(", ") : b.rows[0].help);
  } };
}

function makeArrow() {
  const [reach, wire, flow, tip] = ["reach", "wire", "flow", "tip"].map((kind) => svg("path", { class: kind }));
  const element = svg("g", {}, reach, wire, flow, tip);
  return { element, update(a) {
    for (const path of [reach, wire, flow]) set(path, { d: a.curve });
    set(tip, { d: a.point });
    element.style.setProperty("--weight", a.weight.toFixed(1));
    set(element, {
      class: classes("arrow", a.rate && "busy", a.near && "near", a.chosen && "chosen", a.walked && "walked", a.change),
      onclick: () => select(a.edges[0]),
    });
  } };
}

function makeLabel() {
  const element = svg("text");
  return { element, update: (a) => say(set(element, { class: classes("rate", a.walked && "walked"), x: a.spot.x, y: a.spot.y }), `${short(a.rate)}/s`) };
}
