// Edits are the commands that an operator could have typed. The daemon checks each as it is made,
// and nothing changes until all are applied as one transaction.

import { line, run } from "./api.js";
import { findNode, state, update } from "./state.js";
import { toast, withdrawOffer } from "./toast.js";

// nameOf returns what commands call a node: all of a group goes by one name.
export const nameOf = (node) => findNode(node)?.added || node;

const rehearse = (edits) => (edits.length ? run([line("graph", "preview", edits.flat())]) : null);

let queue = Promise.resolve();

// inTurn keeps an answer that is slow from undoing a later one.
function inTurn(step) {
  const done = queue.then(step);
  queue = done.catch(() => {});
  return done;
}

const stage = (lines, selected) => inTurn(async () => {
  const edits = [...state.edits, lines];
  update({ edits, preview: await rehearse(edits), selected });
});

export function insert({ name, type, before, from, on }) {
  const place = [...(from ? ["from", nameOf(from)] : []), ...(on ? ["on", on] : [])];
  return stage([line("graph", "add", name, type), line("graph", "insert", name, "before", nameOf(before), place)], { node: name });
}

export const rewire = (node, old, next) =>
  stage([line("graph", "rewire", nameOf(node), old ? ["from", nameOf(old)] : [], "to", nameOf(next))], { node });
export const change = (node, type) => stage([line("graph", "change", nameOf(node), type)], { node });
export const remove = (node) => stage([line("graph", "remove", nameOf(node))], null);
export const reset = (node) => stage([line("graph", "reset", nameOf(node))], { node });

// keepFirst keeps so many of the edits, and checks them against the configuration as it is now.
export const keepFirst = (n) => inTurn(async () => {
  const [edits, { revision }] = [state.edits.slice(0, n), state.reading];
  try {
    update({ edits, preview: await rehearse(edits) });
  } catch (failure) {
    update({ edits, preview: { revision, error: failure.message } });
  }
});

// follow checks the edits again once somebody else has changed the configuration.
export async function follow(before) {
  if (before?.revision === state.reading.revision) return;
  withdrawOffer(); // to undo what is no longer the last change
  if (state.preview) await keepFirst(Infinity);
}

export const apply = (refresh) => inTurn(async () => {
  if (!state.preview) return;
  const { revision } = state.preview;
  await run(state.edits.flat(), revision);
  Object.assign(state, { edits: [], preview: null });
  await refresh();
  toast(`Applied as revision ${revision + 1}.`, "Undo", () =>
    run([`config rollback ${revision}`], revision + 1).then(() => toast("Undone."), (failure) => toast(failure.message)));
});
