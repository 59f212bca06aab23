import { $ } from "./dom.js";
import { along, choose, chosenBox, placedBoxes } from "./graph/picture.js";
import { showAll } from "./graph/tools.js";
import { fit, zoom } from "./graph/viewport.js";
import { tabs } from "./panels/tabs.js";
import { state, toggleFold, update } from "./state.js";

// move follows the traffic up or down if it can, and else goes to the nearest box in the direction.
function move(dx, dy) {
  const boxes = placedBoxes();
  const from = boxes.find((b) => b.box === chosenBox());
  if (!from) return boxes.length && choose(boxes[0].box);
  if (dy && along(from.box, dy > 0)) return choose(along(from.box, dy > 0));
  const distance = (b) => Math.abs(b.x - from.x) * (dx ? 1 : 0.2) + Math.abs(b.y - from.y) * (dx ? 4 : 1);
  const [next] = boxes.filter((b) => (b.x - from.x) * dx + (b.y - from.y) * dy > 1).sort((a, b) => distance(a) - distance(b));
  if (next) choose(next.box);
}

function fold() {
  const group = chosenBox()?.group;
  if (!group) return;
  toggleFold(group);
  choose(placedBoxes().find((b) => b.box.group === group)?.box ?? placedBoxes()[0].box);
}

function press(id) {
  update({ tab: "node" });
  $(id)?.click();
}

function open() {
  if (!chosenBox()) return move(0, 0);
  if (chosenBox().folded) return fold();
  update({ tab: "node" });
  $("#panel button")?.focus();
}

const anywhere = new Map(Object.entries({
  g: () => (chosenBox() ? choose(chosenBox()) : move(0, 0)), a: () => showAll(!state.showAll), z: fold, i: () => press("#insert"),
  "/": () => $("#find input").focus(), "?": () => $("#keys-dialog").showModal(),
  "+": () => zoom(1.25), "=": () => zoom(1.25), "-": () => zoom(0.8), 0: fit,
  Escape: () => update({ selected: null, path: null }),
  ...Object.fromEntries(tabs.map((tab, i) => [i + 1, () => update({ tab })])),
}));

const inPicture = new Map(Object.entries({
  ArrowUp: () => move(0, -1), ArrowDown: () => move(0, 1), ArrowLeft: () => move(-1, 0), ArrowRight: () => move(1, 0),
  Enter: open, " ": open, Delete: () => press("#remove"),
}));

export function start() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
    if (event.target.matches("input, select")) return event.key === "Escape" && event.target.blur();
    const action = (event.target.closest("#picture") && inPicture.get(event.key)) || anywhere.get(event.key);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
