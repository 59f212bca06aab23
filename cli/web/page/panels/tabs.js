import { $, fill, h, set } from "../dom.js";
import { askForToken } from "../header.js";
import { mayRead, state, update } from "../state.js";
import { flowsPanel } from "./flows.js";
import { nodePanel } from "./node.js";
import { overviewPanel } from "./overview.js";
import { streamsPanel } from "./streams.js";
import { tracePanel } from "./trace.js";

const makers = { overview: overviewPanel, node: nodePanel, flows: flowsPanel, trace: tracePanel, streams: streamsPanel };
export const tabs = Object.keys(makers);

let [panels, role] = [{}, null];

export function start() {
  fill($("nav"), tabs.map((tab) => h("button", { role: "tab", id: `tab-${tab}`, "aria-controls": "panel", onclick: () => update({ tab }) }, tab)));
  $("nav").onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowLeft: tabs.length - 1 }[event.key];
    if (!step) return;
    update({ tab: tabs[(tabs.indexOf(state.tab) + step) % tabs.length] });
    $(`#tab-${state.tab}`).focus();
  };
}

export function draw() {
  for (const tab of tabs) set($(`#tab-${tab}`), { "aria-selected": String(tab === state.tab), tabindex: tab === state.tab ? 0 : -1 });
  if (role !== state.role) [panels, role] = [{}, state.role]; // what a token showed goes with it
  let panel = (panels[state.tab] ??= makers[state.tab]());
  if (panel.needsToken && !mayRead()) panel = panels[state.tab] = { element: askForToken(panel.needsToken), draw() {} };
  if (!panel.element.isConnected) fill(set($("#panel"), { "aria-labelledby": `tab-${state.tab}` }), panel.element);
  panel.draw();
}
