// All that the page knows. Views draw from it whenever it changes.

export const state = {
  reading: null, // the daemon's last overview
  history: [], // of rates, oldest first; see rates.js
  failure: "", // why there is no fresh reading
  role: "none",
  tab: "overview",
  showAll: false,
  folded: new Set(),
  selected: null, // {node}, {group} or {from, to}
  path: null, // {nodes, dropped} of a traced or explained packet
  edits: [], // each a list of lines, not yet applied
  preview: null, // what they would make: {revision, diff, graph}, or {revision, error}
};

const views = [];

export const watch = (view) => views.push(view);

export function update(changes) {
  Object.assign(state, changes);
  for (const view of views) view();
}

export const mayRead = () => state.role === "read" || state.role === "write";
export const mayWrite = () => state.role === "write";
export const table = (name) => state.reading?.tables[name] ?? [];
export const latest = () => state.history.at(-1);

// graph returns the nodes as they would be after the edits.
export const graph = () => state.preview?.graph ?? table("graph");
export const findNode = (name) => graph().find((row) => row.node === name);

export const select = (selected) => update({ selected, tab: "node" });

export function toggleFold(group) {
  if (!state.folded.delete(group)) state.folded.add(group);
  update({ selected: null });
}
