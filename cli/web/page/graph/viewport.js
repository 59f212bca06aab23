// Pans and zooms. Until the user does either, the picture stays fitted to the window.

import { $ } from "../dom.js";

const [picture, world] = [$("#picture"), $("#world")];
const margin = { side: 20, top: 52, bottom: 14 };
let [view, size, fitted] = [{ x: 0, y: 0, scale: 1 }, { width: 1, height: 1 }, true];

function show(next, gently) {
  view = next;
  world.classList.toggle("gently", gently);
  world.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
}

function room() {
  return { width: picture.clientWidth - 2 * margin.side, height: picture.clientHeight - margin.top - margin.bottom };
}

export const aspect = () => room().height / Math.max(room().width, 1);

export function fit() {
  const { width, height } = room();
  const scale = Math.max(0.05, Math.min(1.25, width / size.width, height / size.height));
  fitted = true;
  show({ x: margin.side + (width - size.width * scale) / 2, y: margin.top + (height - size.height * scale) / 2, scale }, true);
}

export function resize(next) {
  size = next;
  if (fitted) fit();
}

export function zoom(factor, x = picture.clientWidth / 2, y = picture.clientHeight / 2) {
  const by = Math.max(0.05, Math.min(3, view.scale * factor)) / view.scale;
  fitted = false;
  show({ x: x - (x - view.x) * by, y: y - (y - view.y) * by, scale: view.scale * by }, false);
}

// reveal brings a place into view, at a size that can be read.
export function reveal(place) {
  const [x, y] = [view.x + place.x * view.scale, view.y + place.y * view.scale];
  if (view.scale >= 0.6 && x > 60 && x < picture.clientWidth - 60 && y > 50 && y < picture.clientHeight - 20) return;
  const scale = Math.max(view.scale, 0.9);
  fitted = false;
  show({ x: picture.clientWidth / 2 - place.x * scale, y: picture.clientHeight / 2 - place.y * scale, scale }, true);
}

export const toWorld = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(world.getScreenCTM().inverse());

// drag follows the pointer until it is let go.
export function drag(move, end = () => {}) {
  const over = new AbortController();
  addEventListener("pointermove", move, { signal: over.signal });
  for (const name of ["pointerup", "pointercancel"]) addEventListener(name, (event) => (over.abort(), end(event)), { signal: over.signal });
}

// start calls back on a click on the background that was no drag.
export function start(onBackground) {
  new ResizeObserver(() => resize(size)).observe(picture);
  picture.addEventListener("wheel", (event) => {
    const frame = picture.getBoundingClientRect();
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.0015)), event.clientX - frame.x, event.clientY - frame.y);
  }, { passive: false });
  picture.addEventListener("pointerdown", (down) => {
    if (down.button !== 0 || down.target !== picture) return;
    const from = view;
    let moved = false;
    drag((event) => {
      const [x, y] = [event.clientX - down.clientX, event.clientY - down.clientY];
      if (!(moved ||= Math.hypot(x, y) > 4)) return;
      fitted = false;
      show({ ...view, x: from.x + x, y: from.y + y }, false);
    }, () => moved || onBackground());
  });
}
