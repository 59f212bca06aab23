import { $, fill, h } from "./dom.js";

let timer;

// withdrawOffer takes back a toast that offers something.
export function withdrawOffer() {
  if ($("#toast button")) $("#toast").hidden = true;
}

// toast says something for a while, perhaps with one thing to do about it.
export function toast(text, label, action) {
  const element = $("#toast");
  const hide = () => (element.hidden = true);
  fill(element, h("span", {}, text), label && h("button", { onclick: () => (hide(), action()) }, label)).hidden = false;
  clearTimeout(timer);
  timer = setTimeout(hide, label ? 30000 : 8000);
}
