// The way of real packets, or of one that was never sent, listed here and drawn on the picture.

import { line, run, split } from "../api.js";
import { $, choice, field, fill, form, h, keep, say, set } from "../dom.js";
import { mayWrite, state, table, update } from "../state.js";

const most = 20;

const fateOf = (packet) => packet.steps.at(-1)?.outcome ?? "";
const isDrop = (outcome) => outcome.startsWith("drop");

function showPath(packet, title) {
  update({ selected: null, path: { ...packet, title, nodes: packet.steps.map((step) => step.node), dropped: isDrop(fateOf(packet)) } });
}

export function explainFlow(from, proto, source, destination) {
  update({ tab: "trace" });
  for (const [name, value] of Object.entries({ from, proto, source, destination })) $("#explain").elements[name].value = value;
  $("#explain").requestSubmit();
}

function explainForm(links) {
  const input = (name, placeholder, value) => h("input", { name, placeholder, value, required: "" });
  return form({ id: "explain" }, async (f) => {
    const answer = await run([line("explain", "from", f.from, f.proto.trim(), f.source.trim(), f.destination.trim())]);
    const facts = [answer.reason, answer.out && `by ${answer.out}`, answer.device && `on ${answer.device}`,
      answer.rule && `rule ${answer.rule}`, answer.route && `route ${answer.route}`];
    showPath(answer, [answer.verdict, ...facts].filter(Boolean).join(" · "));
  }, h("h3", {}, "Explain a packet, without sending it"),
  h("div", { class: "pairs" }, field("Source", input("source", "10.0.0.2:40000")), field("Destination", input("destination", "192.0.2.1:443"))),
  h("div", { class: "row ends" }, field("From", links), field("Protocol", input("proto", "", "tcp")), h("button", { class: "primary" }, "Explain")));
}

function stepsOf(path) {
  return [
    h("div", { class: "row" }, h("h2", { class: "grow" }, path.title), h("button", { onclick: () => update({ path: null }) }, "Hide")),
    path.frame && h("p", { class: "code hint" }, path.frame),
    h("ol", { class: "steps" }, path.steps.map((step, i) => h("li", { class: isDrop(step.outcome) && "dropping" },
      h("b", {}, step.node), step.outcome !== path.steps[i + 1]?.node && h("span", { class: "outcome" }, ` ${step.outcome}`),
      i > 0 && step.worker !== path.steps[i - 1].worker && h("small", {}, `on worker ${step.worker}`),
      [step.detail, ...(step.changes ?? [])].filter(Boolean).map((text) => h("small", {}, text))))),
  ];
}

export function tracePanel() {
  const [links, packets, note, steps] = [choice("from", []), h("ul", { class: "items short" }), h("p", { class: "hint" }), h("div", { class: "stack sheet" })];
  const begin = h("button", { class: "primary" }, "Trace");
  let [shown, polled, awaited] = [undefined, null, false];
  const trace = form({ id: "trace" }, async (f) => {
    await run([line("trace", "add", most, f.dropped ? ["dropped"] : [], split(f.filter))]);
    awaited = true;
  }, h("h3", {}, `Follow the next ${most} packets`), h("div", { class: "row" },
    h("input", { name: "filter", class: "grow", placeholder: "tcp and port 443", "aria-label": "Filter" }),
    h("label", { class: "check" }, h("input", { type: "checkbox", name: "dropped" }), "dropped"), begin));

  async function poll() {
    const first = awaited;
    const traced = await run(["show trace"]);
    say(note, traced.length ? "" : awaited ? "Waiting for packets." : mayWrite() ? "" : "Starting a trace takes the write token.");
    keep(packets, traced.slice(0, 100).map((packet) => ({ ...packet, id: `${packet.time} ${packet.packet}` })), makeItem);
    if (first && traced.length) {
      awaited = false;
      packets.querySelector("button").click();
    }
  }

  return { element: h("div", { class: "stack wide" }, explainForm(links), h("div", { class: "stack" }, trace, note, packets), steps), needsToken: "Traces take the read token.", draw() {
    begin.disabled = !mayWrite();
    keep(links, table("interface").map(({ name }) => ({ id: name })), ({ id }) => ({ element: h("option", {}, id), update() {} }));
    if (shown !== state.path) {
      fill(steps, state.path && stepsOf(state.path)).hidden = !state.path;
      steps.scrollIntoView({ block: "nearest" });
    }
    if (polled !== state.reading) poll().catch((failure) => say(note, failure.message));
    [shown, polled] = [state.path, state.reading];
  } };
}

function makeItem() {
  const [what, fate] = [h("span", { class: "code" }), h("small")];
  const button = h("button", {}, what, fate);
  return { element: h("li", {}, button), update(packet) {
    say(what, packet.frame.replace(/^\S+ > \S+, /, "")); // the MACs come first, and say least
    say(set(fate, { class: isDrop(fateOf(packet)) && "dropping" }), `${packet.in} → ${packet.steps.at(-1)?.node}: ${fateOf(packet)}`);
    button.onclick = () => showPath(packet, `Packet ${packet.packet}, from ${packet.in}`);
  } };
}
