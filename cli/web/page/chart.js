import { h, say, set, svg } from "./dom.js";
import { short } from "./format.js";
import { keptMs } from "./rates.js";
import { state } from "./state.js";

const [width, height] = [400, 100];

// ceiling returns a round number at or above n.
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(n || 1));
  return unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= n);
}

// chart draws the history. Each series is {label, tone, of: moment => number}. Pointing at it reads out that moment.
export function chart(title, series, format = short) {
  const parts = series.map((s) => ({ ...s, value: h("b"), area: svg("path", { class: "area" }), curve: svg("path", { class: "curve" }) }));
  const [cursor, top, span] = [svg("line", { class: "cursor", y2: height }), h("span", { class: "top" }), h("span", { class: "span" })];
  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "grid", d: `M0 0H${width}M0 ${height / 2}H${width}M0 ${height}H${width}` }),
    parts.map((p) => svg("g", { class: p.tone }, p.area, p.curve)), cursor);
  let pointed = null; // a fraction of the width

  function draw() {
    const { history } = state;
    if (!history.length) return;
    const end = history.at(-1).time;
    const shown = Math.min(keptMs, Math.max(10000, end - history[0].time));
    const x = (m) => width * (1 - (end - m.time) / shown);
    const most = ceiling(Math.max(...parts.map((p) => Math.max(...history.map(p.of)))));
    const at = pointed === null ? history.at(-1) : history.find((m) => x(m) >= pointed * width) ?? history.at(-1);
    for (const p of parts) {
      const points = history.map((m) => `${x(m).toFixed(1)} ${(height * (1 - p.of(m) / most)).toFixed(1)}`).join("L");
      set(p.curve, { d: `M${points}` });
      set(p.area, { d: `M${x(history[0])} ${height}L${points}V${height}Z` });
      say(p.value, format(p.of(at)));
    }
    set(cursor, { x1: x(at), x2: x(at), visibility: pointed === null ? "hidden" : "visible" });
    say(top, format(most));
    say(span, pointed === null ? `last ${shown < 120000 ? `${Math.round(shown / 1000)} s` : `${Math.round(shown / 60000)} min`}` : new Date(at.time).toLocaleTimeString());
  }

  const point = (fraction) => {
    pointed = fraction;
    draw();
  };
  set(plot, { onpointermove: (event) => point(event.offsetX / plot.clientWidth), onpointerleave: () => point(null) });
  const caption = h("figcaption", {}, h("h3", {}, title), h("div", {}, parts.map((p) => h("span", { class: `reading ${p.tone}` }, p.value, p.label))));
  return { element: h("figure", {}, caption, plot, h("div", { class: "axis" }, top, span)), draw };
}
