import { overview, token } from "./api.js";
import { $, h, say, set } from "./dom.js";
import { count } from "./format.js";
import { mayRead, state, update } from "./state.js";

const dialog = $("#token-dialog");

export const openTokenDialog = () => dialog.showModal();

export const askForToken = (why) =>
  h("p", { class: "empty" }, `${why} `, h("button", { class: "link", onclick: openTokenDialog }, "Give a token"));

export function start(refresh) {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("theme") ?? "";
  $("#theme").onclick = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    localStorage.setItem("theme", (root.dataset.theme = next === system ? "" : next));
  };
  $("#keys").onclick = () => $("#keys-dialog").showModal();
  for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();
  $("#token").onclick = () => (mayRead() ? (forgetToken(), refresh()) : dialog.showModal());
  dialog.querySelector("form").onsubmit = async (event) => {
    const given = dialog.querySelector("input").value.trim();
    event.preventDefault();
    try {
      const { role } = await overview(given);
      token.set(given);
      event.target.reset();
      say(dialog.querySelector(".error"), "");
      dialog.close();
      update({ role });
    } catch (failure) {
      say(dialog.querySelector(".error"), failure.status === 401 ? "The daemon does not know this token." : failure.message);
    }
  };
}

export function forgetToken() {
  token.set(null);
  update({ role: "none", path: null, edits: [], preview: null });
}

export function draw() {
  const { reading, failure } = state;
  const trouble = failure || reading?.problem;
  if (reading) {
    say($("#where"), `${reading.host} · ${count(reading.workers, "worker")} · revision ${reading.revision}`);
    document.title = `${trouble ? "⚠ " : ""}weft on ${reading.host}`;
  }
  say(set($("#status"), { class: failure ? "bad" : trouble ? "warn" : "in" }), trouble || "live");
  say($("#token"), mayRead() ? `Forget the ${state.role} token` : "Give a token");
  document.body.classList.toggle("stale", Boolean(failure));
}
