// The forms that edit the graph.

import { run, split } from "../api.js";
import { choice, field, fill, form, h, say } from "../dom.js";
import * as edits from "../edits.js";
import { askForToken } from "../header.js";
import { findNode, graph, mayWrite, table } from "../state.js";
import { toast } from "../toast.js";

const editable = (rows) => rows.filter((row) => row.editable).map((row) => row.node);
const sources = (name) => graph().filter((row) => Object.hasOwn(row.to, name));
const attempt = (promise) => promise.catch((failure) => toast(failure.message));

// editor is a row of buttons. One may return a form, which opens below them.
function editor(actions) {
  if (!mayWrite()) return askForToken("Editing the graph takes the write token.");
  const place = h("div");
  const open = async (action) => {
    fill(place, await attempt(Promise.resolve(action())));
    place.querySelector("select, input")?.focus();
  };
  const buttons = actions.filter(Boolean).map(([id, label, action]) => h("button", { id, onclick: () => open(action) }, label));
  return h("div", { class: "stack" }, h("div", { class: "row" }, buttons), place);
}

export function nodeEditor(row) {
  const { node } = row;
  if (!row.editable && !row.added) return h("p", { class: "empty" }, "This node comes and goes with devices and workers, so no edit can name it.");
  const fed = sources(node).length > 0;
  return editor([
    fed && ["insert", "Insert before", () => insertForm(node)],
    row.added && ["change", "Change", () => changeForm(row)],
    (fed || row.added) && ["remove", "Remove", () => edits.remove(node)],
    row.edited && ["reset", "Undo its edits", () => edits.reset(node)],
    row.state !== "running" && ["revive", "Revive", async () => void (await run([`graph revive ${edits.nameOf(node)}`]))],
  ]);
}

export function edgeEditor(from, to) {
  const named = findNode(from).editable;
  return editor([
    ["insert", "Insert here", () => insertForm(to, named ? from : "")],
    named && ["rewire", "Rewire", () => rewireForm(from, to)],
    named && ["cut", "Drop its packets", () => edits.rewire(from, to, "drop")],
  ]);
}

const sheet = (action, label, ...fields) => form({ class: "stack sheet" }, action, fields, h("div", { class: "row" }, h("button", { class: "primary" }, label)));

function freeName(type) {
  const taken = new Set(graph().map((row) => row.added || row.node));
  for (let n = 1; ; n++) if (!taken.has(`${type}-${n}`)) return `${type}-${n}`;
}

async function insertForm(before, from = "") {
  const types = new Map((await run(["show graph types"])).map((t) => [t.type.split(" ")[0], t]));
  const [type, name, words, help] = [choice("type", [...types.keys()], "count"), h("input", { name: "name", required: "" }), h("input", { name: "words" }), h("p", { class: "hint" })];
  type.onchange = () => {
    const chosen = types.get(type.value);
    name.value = freeName(type.value);
    words.placeholder = chosen.type.slice(type.value.length).trim() || "none";
    say(help, chosen.help);
  };
  type.onchange();
  return sheet((f) => edits.insert({ name: f.name.trim(), type: [f.type, ...split(f.words)], before, from: f.from, on: f.on }), "Add to the edits",
    h("div", { class: "pairs" }, field("Type", type), field("Name", name)), help, field("Arguments", words),
    h("div", { class: "pairs" },
      field("For packets from", choice("from", [["", "any node"], ...editable(sources(before))], from)),
      field("That came in by", choice("on", [["", "any interface"], ...table("interface").map((link) => link.name)]))));
}

const changeForm = (row) =>
  sheet((f) => edits.change(row.node, split(f.words)), "Add to the edits", field("Type and arguments", h("input", { name: "words", value: row.type, required: "" })));

function rewireForm(from, to) {
  const targets = editable(graph().filter((row) => row.kind !== "input" && row.node !== from && row.node !== to)).sort();
  return sheet((f) => edits.rewire(from, to, f.next), "Add to the edits", field("Lead it to", choice("next", targets)),
    h("p", { class: "hint" }, "Or drag the handle at the edge's tip to a node."));
}
