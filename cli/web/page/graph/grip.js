// The handle at the tip of the chosen edge, which is dragged to another node to rewire it.

import { $, fill, set, svg } from "../dom.js";
import { rewire } from "../edits.js";
import { mayWrite, state } from "../state.js";
import { toast } from "../toast.js";
import { drag, toWorld } from "./viewport.js";

const [band, handle] = [svg("path", { class: "band" }), svg("circle", { class: "handle", r: 6 }, svg("title", {}, "Drag to another node"))];
fill($("#grip"), band, handle);

export function drawGrip(arrow) {
  set(handle, { visibility: arrow && mayWrite() ? "visible" : "hidden" });
  if (arrow) set(handle, { cx: arrow.tip.x, cy: arrow.tip.y, onpointerdown: () => pull(arrow.tip, state.selected) });
}

function pull(start, { from, to }) {
  drag((event) => {
    const end = toWorld(event);
    set(band, { d: `M${start.x} ${start.y}L${end.x} ${end.y}` });
  }, (event) => {
    const next = document.elementFromPoint(event.clientX, event.clientY)?.closest("[data-node]")?.dataset.node;
    set(band, { d: "" });
    if (next && next !== to) rewire(from, to, next).catch((failure) => toast(failure.message));
  });
}
