// Turns two readings of counters into rates.

import { sum } from "./format.js";

export const keptMs = 5 * 60 * 1000;

// A counter that has fallen was cleared.
const growth = (before = 0, now = 0) => (now < before ? now : now - before);

const index = (rows, key) => new Map((rows ?? []).map((row) => [row[key], row]));

// extend returns the history with one more moment.
export function extend(history, before, now) {
  const time = Date.parse(now.time);
  const seconds = (time - Date.parse(before?.time)) / 1000;
  if (!(seconds > 0) || before.process !== now.process) return seconds < 0 ? [] : history;
  const rate = (old, row, key) => growth(own(old, key), own(row, key)) / seconds;
  const nodes = nodeRates(before, now, rate, history.at(-1)?.nodes);
  const oldLinks = index(before.tables.interface, "name");
  const links = new Map((now.tables.interface ?? []).map((row) => {
    const of = (key) => rate(oldLinks.get(row.name), row, key);
    return [row.name, { rxBits: 8 * of("rx_bytes"), txBits: 8 * of("tx_bytes"), missed: of("rx_missed") }];
  }));
  const total = (key) => rate(before.tables.packets?.[0], now.tables.packets?.[0], key);
  const moment = {
    time, seconds, nodes, links, received: total("received"), sent: total("sent"), dropped: total("dropped"),
    rxBits: sum([...links.values()], (l) => l.rxBits), txBits: sum([...links.values()], (l) => l.txBits),
    missed: sum([...links.values()], (l) => l.missed),
    flows: sum(now.tables.conntrack ?? [], (row) => row.entries),
    load: Math.min(100, (100 * sum([...nodes.values()], (n) => n.share)) / now.workers), // it is an estimate
  };
  return [...history.filter((m) => time - m.time <= keptMs), moment];
}

// A node may be called "constructor".
export const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : 0);

function nodeRates(before, now, rate, last) {
  const olds = index(before.tables.graph, "node");
  const each = (old, counts) => new Map(Object.keys(counts).map((key) => [key, rate(old, counts, key)]).filter(([, r]) => r > 0));
  const nodes = new Map();
  for (const row of now.tables.graph ?? []) {
    const old = olds.get(row.node);
    const [packets, timed, drops] = [rate(old, row, "packets"), rate(old, row, "timed_packets"), each(old?.dropped, row.dropped)];
    if (!packets && !drops.size) continue;
    // Only a sample of calls is timed, so a second may have none, or one that was interrupted.
    const was = last?.get(row.node)?.cost ?? row.timed_ns / (row.timed_packets || 1);
    const cost = timed ? (was + rate(old, row, "timed_ns") / timed) / 2 : was;
    // An edge that an edit brings back has its old count, which is not this second's.
    nodes.set(row.node, {
      packets, cost, drops, to: each({ ...row.to, ...old?.to }, row.to), share: (packets * cost) / 1e9,
      perCall: packets / (rate(old, row, "calls") || 1), dropped: sum([...drops.values()]),
    });
  }
  return nodes;
}
