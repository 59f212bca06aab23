import { overview, token } from "./api.js";
import { follow } from "./edits.js";
import * as picture from "./graph/picture.js";
import * as tools from "./graph/tools.js";
import * as header from "./header.js";
import * as keys from "./keys.js";
import * as changes from "./panels/changes.js";
import * as tabs from "./panels/tabs.js";
import { extend } from "./rates.js";
import { state, update, watch } from "./state.js";
import { toast } from "./toast.js";

const everyMs = 1000;

async function refresh() {
  const used = token.get();
  let reading;
  try {
    reading = await overview();
  } catch (failure) {
    if (failure.status === 401 && used && used === token.get()) {
      header.forgetToken();
      toast("The token is no longer valid.");
    } else if (failure.status === 401 && !state.failure) header.openTokenDialog(); // other machines see nothing without one
    return update({ failure: failure.status === 401 ? "needs a token" : failure.status ? failure.message : "no answer from the daemon" });
  }
  const before = state.reading;
  if (used !== token.get() || (reading.process === before?.process && reading.revision < before.revision)) return; // it was overtaken
  update({ reading, history: extend(state.history, before, reading), role: reading.role, failure: "" });
  follow(before);
}

async function poll() {
  const began = performance.now();
  await refresh().catch(reportError);
  setTimeout(poll, everyMs - (performance.now() - began));
}

header.start(refresh);
tools.start();
tabs.start();
keys.start();
for (const view of [header.draw, tools.draw, picture.draw, tabs.draw, () => changes.draw(refresh)]) watch(view);
poll();
