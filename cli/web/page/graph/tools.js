// The controls around the picture.

import { $, h, keep, say, set } from "../dom.js";
import { findNode, graph, state, toggleFold, update } from "../state.js";
import { toast } from "../toast.js";
import { goTo } from "./picture.js";
import { groups } from "./shape.js";
import * as viewport from "./viewport.js";

export function showAll(all) {
  update({ showAll: all });
  viewport.fit();
}

export function start() {
  viewport.start(() => update({ selected: null }));
  $("#show-busy").onclick = () => showAll(false);
  $("#show-all").onclick = () => showAll(true);
  $("#fit").onclick = viewport.fit;
  $("#zoom-in").onclick = () => viewport.zoom(1.25);
  $("#zoom-out").onclick = () => viewport.zoom(0.8);
  $("#find").onsubmit = (event) => {
    const text = $("#find input").value.trim();
    const row = findNode(text) ?? graph().find((r) => r.node.toLowerCase().includes(text.toLowerCase()));
    event.preventDefault();
    if (!row) return toast(`No node has “${text}” in its name.`);
    event.target.reset();
    goTo(row.node);
  };
}

export function draw() {
  set($("#show-busy"), { "aria-pressed": String(!state.showAll) });
  say(set($("#show-all"), { "aria-pressed": String(state.showAll) }), `All ${graph().length} nodes`);
  keep($("#names"), graph().map((row) => ({ id: row.node })), ({ id }) => ({ element: h("option", { value: id }), update() {} }));
  keep($("#groups"), groups(graph()).filter((group) => group.members.length > 1), ({ id, hue }) => {
    const size = h("small");
    const element = h("button", { title: "Fold or unfold", onclick: () => toggleFold(id) }, h("i"), h("span", {}, id), size);
    element.style.setProperty("--hue", hue);
    return { element, update(group) {
      set(element, { "aria-pressed": String(state.folded.has(id)) });
      say(size, String(group.members.length));
    } };
  });
}
