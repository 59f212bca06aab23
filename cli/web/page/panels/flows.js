// A search walks the flow tables, so it runs when asked and not every second.

import { line, run, split } from "../api.js";
import { fill, form, h } from "../dom.js";
import { count, endpoint, short } from "../format.js";
import { explainFlow } from "./trace.js";

const most = 500;

export function flowsPanel() {
  const results = h("div", { class: "stack" });
  const search = form({ id: "flows" }, async ({ filter }) => {
    const flows = await run([line("show", "flows", "limit", most, split(filter))]);
    const bytes = (f) => f.bytes + f.reply_bytes;
    const summary = flows.length === most ? `The first ${most} that were found; narrow the search for others` : count(flows.length, "flow");
    fill(results, h("p", { class: "hint", role: "status" }, `${summary}, at ${new Date().toLocaleTimeString()}.`),
      h("ul", { class: "items" }, flows.sort((a, b) => bytes(b) - bytes(a)).map(item)));
  }, h("div", { class: "row" },
    h("input", { name: "filter", class: "grow", placeholder: "host 10.0.0.2 and port 53", "aria-label": "Filter" }), h("button", { class: "primary" }, "Search")));
  let searched = false;
  return { element: h("div", { class: "stack" }, search, results), needsToken: "Flows take the read token.", draw() {
    if (!searched) search.requestSubmit();
    searched = true;
  } };
}

function item(f) {
  const [source, destination] = [endpoint(f.src, f.sport), endpoint(f.dst, f.dport)];
  return h("li", {}, h("button", { title: "Show its path", onclick: () => explainFlow(f.in, f.proto, source, destination) },
    h("span", { class: "code" }, h("b", {}, f.proto), ` ${source} → ${destination}`),
    h("span", { class: "amount" }, `${short(f.bytes + f.reply_bytes)}B`),
    h("small", {}, [f.state, `${f.in} → ${f.out}`, f.nat && `NAT ${f.nat}`].filter(Boolean).join(" · ")),
    h("small", { class: "amount" }, `${short(f.packets)} + ${short(f.reply_packets)} packets`)));
}
