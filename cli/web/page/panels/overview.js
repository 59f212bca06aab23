import { chart } from "../chart.js";
import { h, keep, say, set } from "../dom.js";
import { short } from "../format.js";
import { goTo } from "../graph/picture.js";
import { latest, table } from "../state.js";

const series = (key, tone, label) => ({ label, tone, of: (moment) => moment[key] });

// listing is a table whose rows are {id, cells, tone}. With onPick, the first cell is a button.
export function listing(headings, onPick) {
  const body = h("tbody");
  const element = h("table", { class: "figures" }, h("thead", {}, h("tr", {}, headings.map((text) => h("th", {}, text)))), body);
  return { element, draw(rows) {
    element.hidden = !rows.length;
    keep(body, rows, (first) => {
      const cells = headings.map((_, i) => (i === 0 && onPick ? h("button", { class: "link", onclick: () => onPick(first) }) : h("span")));
      const tr = h("tr", {}, cells.map((cell) => h("td", {}, cell)));
      return { element: tr, update(row) {
        set(tr, { class: row.tone });
        row.cells.forEach((text, i) => say(cells[i], text));
      } };
    });
  } };
}

export function overviewPanel() {
  const charts = [
    chart("Packets a second", [series("received", "in", "in"), series("sent", "sent", "out")]),
    chart("Bits a second", [series("rxBits", "in", "in"), series("txBits", "sent", "out")]),
    chart("Drops a second", [series("dropped", "bad"), series("missed", "warn", "missed")]),
    chart("Flows", [series("flows", "sent")]),
    chart("Time in nodes", [series("load", "warn")], (n) => `${short(n)}%`),
  ];
  const links = listing(["Interface", "State", "In, bit/s", "Out, bit/s"]);
  const drops = listing(["Dropped because", "At", "Now", "In all"], (row) => goTo(row.node));
  const element = h("div", { class: "stack wide" },
    h("div", { class: "charts" }, charts[0].element, h("div", { class: "pairs" }, charts.slice(1).map((c) => c.element))), drops.element, links.element);
  return { element, draw() {
    for (const c of charts) c.draw();
    links.draw(table("interface").map(({ name, state }) => {
      const rates = latest()?.links.get(name);
      return { id: name, tone: `link-${state}`, cells: [name, state, short(rates?.rxBits ?? 0), short(rates?.txBits ?? 0)] };
    }));
    const reasons = table("graph").flatMap(({ node, dropped }) => Object.entries(dropped).map(([reason, n]) => {
      const rate = latest()?.nodes.get(node)?.drops.get(reason) ?? 0;
      return { id: `${node}\n${reason}`, node, n, rate, tone: rate ? "dropping" : "", cells: [reason, node, rate ? `${short(rate)}/s` : "", short(n)] };
    }));
    drops.draw(reasons.sort((a, b) => Math.sign(b.rate) - Math.sign(a.rate) || b.n - a.n).slice(0, 8));
  } };
}
