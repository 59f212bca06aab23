// It shows only rows that have been made, since looking into open windows would cost the daemon a pass over them.

import { line, run } from "../api.js";
import { choice, field, fill, h, say } from "../dom.js";
import { count } from "../format.js";

const [most, everyMs] = [100, 2000];

export function streamsPanel() {
  const [chooser, about, table] = [h("div"), h("p", { class: "hint" }), h("div", { class: "rows", tabindex: 0, "aria-label": "Latest rows" })];
  const [query, trouble] = [h("p", { class: "code" }), h("p", { class: "error", role: "alert" })];
  let [chosen, names, shown, asking, askedAt] = [undefined, "", "", false, -Infinity];

  async function refresh() {
    const streams = await run(["show streams"]);
    const stream = streams.find((s) => s.name === chosen) ?? streams[0];
    const all = streams.map((s) => s.name);
    chosen = stream?.name;
    if (names !== String(all)) fill(chooser, stream && field("Stream", choice("stream", all, chosen)));
    names = String(all);
    say(query, stream?.query ?? "stream add talkers from packets by src window tumbling 10s count sum bytes top 10");
    say(about, stream ? `${count(stream.events, "event")}, ${count(stream.rows, "row")}, ${stream.late} late, ${stream.lost} lost. Newest first.`
      : "There are no streams. The command above makes one.");
    say(trouble, stream?.failures.join(" ") ?? "");
    const rows = stream ? await run([line("show", "stream", stream.name, "last", most)]) : [];
    const ids = String(rows.map((row) => row.id));
    if (ids !== shown) fill(table, rows.length > 0 && tabulate(rows));
    shown = ids;
  }

  function draw() {
    if (asking || performance.now() - askedAt < everyMs) return;
    [asking, askedAt] = [true, performance.now()];
    refresh().catch((failure) => say(trouble, failure.message)).finally(() => (asking = false));
  }
  chooser.onchange = (event) => {
    [chosen, askedAt] = [event.target.value, -Infinity];
    draw();
  };
  return { element: h("div", { id: "streams", class: "stack" }, chooser, query, about, trouble, table), needsToken: "Streams take the read token.", draw };
}

// tabulate keeps each window's rows in their order, which may be a ranking.
function tabulate(rows) {
  const fields = [...new Set(rows.flatMap(Object.keys))].filter((name) => name !== "id");
  const windows = [...Map.groupBy(rows, (row) => row.end ?? row).values()].reverse();
  const cell = (value = "") => (typeof value === "number" ? h("td", { class: "amount" }, String(value))
    : h("td", { title: String(value) }, String(value).replace(/^\d{4}-\d\d-\d\dT(.{8}(\.\d{1,3})?)\d*Z$/, "$1Z")));
  return h("table", {}, h("thead", {}, h("tr", {}, fields.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, windows.flat().map((row) => h("tr", {}, fields.map((name) => cell(row[name]))))));
}
