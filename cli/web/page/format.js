// short gives three digits and a prefix.
export function short(n) {
  let prefix = 0;
  for (; n >= 999.5 && prefix < 5; prefix++) n /= 1000;
  return Number(n < 1 ? n.toFixed(1) : n.toPrecision(3)) + ["", "k", "M", "G", "T", "P"][prefix];
}

export function duration(ns) {
  if (ns < 999.5) return `${ns < 10 ? ns.toFixed(1) : Math.round(ns)} ns`;
  return ns < 1e6 ? `${short(ns / 1e3)} µs` : `${short(ns / 1e6)} ms`;
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const sum = (items, of = (n) => n) => items.reduce((total, item) => total + of(item), 0);

export function endpoint(address, port) {
  if (!port) return address;
  return address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
}
