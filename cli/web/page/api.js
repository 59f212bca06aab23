// The token is kept for this tab alone, and sent only in a header, which no other site can cause.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => (value ? sessionStorage.setItem("token", value) : sessionStorage.removeItem("token")),
};

async function request(path, { bearer = token.get(), headers = {}, ...options }) {
  if (bearer) headers.Authorization = `Bearer ${bearer}`;
  const response = await fetch(`api/v1/${path}`, { headers, ...options });
  // An error is the last line, even after part of an answer.
  const last = (await response.text()).trimEnd().split("\n").pop();
  const result = /^[[{]/.test(last) ? JSON.parse(last) : { error: `the server answered ${response.status}` };
  if (result.error) throw Object.assign(new Error(result.error), { status: response.status });
  return result;
}

export const overview = (bearer) => request("overview", { bearer, signal: AbortSignal.timeout(10000) });

// run gives lines as one transaction, and returns the last result. With a revision, only at that one.
export function run(lines, revision) {
  const headers = revision === undefined ? {} : { "If-Match": `"${revision}"` };
  return request("commands", { method: "POST", body: lines.join("\n"), headers });
}

// line joins words so that each stays one word, whatever is in it.
export const line = (...words) => words.flat().map((word) => (/^[!$-~]+$/.test(word) ? word : JSON.stringify(String(word)))).join(" ");

// split takes what was typed apart, as the daemon would.
export const split = (text) => (text.match(/"(?:[^"\\]|\\.)*"|\S+/g) ?? []).map((word) => (/^".*"$/.test(word) ? JSON.parse(word) : word));
