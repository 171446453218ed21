// Asks the node, and puts its answers on the page.

import { $, h, show } from "./dom.js";
import { sentence } from "./format.js";
import * as health from "./health.js";
import * as views from "./views.js";

const POLL_MS = 2000;
const TYPING_MS = 120;
const TIMEOUT_MS = 8000;

/** The latest answer of /status. */
let status;

async function ask(path, query = {}) {
  // Without the page's own credentials, which `fetch` refuses in a URL.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {
    throw new Error("the node does not answer");
  });
  if (!response.ok) throw new Error((await response.text()) || `HTTP status ${response.status}`);
  return response.json();
}

/** Returns a function that fills `target` from `render`, unless it has been called again meanwhile. */
function filler(target, render) {
  let latest = 0;
  return async () => {
    const turn = ++latest;
    const content = await render().catch((error) => views.complaint(sentence(error.message)));
    if (turn === latest) show(target, content);
  };
}

const showTags = filler($("tag-list"), async () => {
  const prefix = $("search").value;
  show($("tags-title"), prefix ? "Tags in the store" : "Busiest tags");
  if (!prefix) return status?.busiest.length ? views.tags(status.busiest, status) : views.note("No tag has been used on this node lately.");
  const { tags, more } = await ask("tags", { prefix });
  if (!tags.length) return views.note(`No tag begins with “${prefix}”.`);
  return [views.tags(tags, status ?? (await ask("status"))), more && views.note(`These are the first ${tags.length}. Type more to narrow them down.`)];
});

const showDecoded = filler($("decoded"), async () => {
  const id = $("id").value.trim();
  if (!id) return views.note("See when an ID was made, and by which worker.");
  return views.decoded(await ask("decode", { id, layout: $("layout").value }), Date.now());
});

function showVerdict(verdict) {
  $("health").className = `card ${verdict.level}`;
  show($("verdict"), health.verdict(verdict));
  document.title = [verdict.title, status?.nodes[0].host, "idgen"].filter(Boolean).join(" · ");
}

function showStatus() {
  showVerdict(health.judge(status));
  for (const part of ["identity", "checks", "rate", "issued", "figures"]) show($(part), health[part](status));
  const { peak, line, area } = health.chart(status);
  show($("peak"), peak);
  $("line").setAttribute("d", line);
  $("area").setAttribute("d", area);
  show($("nodes"), views.nodes(status.nodes));
  const layouts = status.layouts.toSorted((a, b) => b.default - a.default);
  show($("own-layouts"), layouts.filter(({ issues }) => issues).map(views.layout));
  show($("other-layouts"), layouts.filter(({ issues }) => !issues).map(views.layout));
  show($("layout"), new Option("Guess layout", ""), layouts.map(({ name }) => h("option", name)));
}

async function poll() {
  try {
    status = await ask("status");
    document.body.classList.remove("stale");
    showStatus();
    await showTags();
  } catch (error) {
    document.body.classList.add("stale");
    showVerdict({ level: "bad", title: "No answer", details: [`${sentence(error.message)} What follows is the last that it said.`] });
    show($("checks"));
  }
  setTimeout(poll, POLL_MS);
}

function onTyping(input, action) {
  let timer;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_MS);
  });
}

onTyping($("search"), showTags);
onTyping($("id"), showDecoded);
onTyping($("layout"), showDecoded);
showDecoded();
poll();
