// The edits that are not yet applied, as a diff of the configuration.

import { $, fill, form, h } from "../dom.js";
import { apply, keepFirst } from "../edits.js";
import { count } from "../format.js";
import { state } from "../state.js";

let shown = null;

export function draw(refresh) {
  const { preview, edits } = state;
  if (preview === shown) return;
  shown = preview;
  $("#changes").hidden = !preview;
  if (!preview) return fill($("#changes"));
  const lines = (preview.diff ?? "").split("\n").slice(2).filter((text) => text && !text.startsWith("@@"));
  const tone = (text) => ({ "+": "new", "-": "old" })[text[0]];
  fill($("#changes"), form({}, () => apply(refresh),
    h("h2", {}, `${count(edits.length, "edit")}, not yet applied`),
    preview.error ? h("p", { class: "error" }, `They no longer fit the configuration: ${preview.error}`)
      : h("pre", { class: "diff", tabindex: 0 }, lines.length ? lines.map((text) => h("div", { class: tone(text) }, text)) : "They cancel out."),
    h("div", { class: "row" },
      h("button", { class: "primary", id: "apply", disabled: !lines.length }, "Apply as one transaction"),
      h("button", { type: "button", onclick: () => keepFirst(-1) }, "Undo last"),
      h("button", { type: "button", onclick: () => keepFirst(0) }, "Discard"))));
}
