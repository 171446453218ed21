// Asks the node, and puts its answers on the page.

import { $, h, show } from "./dom.js";
import { sentence } from "./format.js";
import * as health from "./health.js";
import { isEnding, problems } from "./problems.js";
import * as views from "./views.js";

const POLL_MS = 2000;
const TYPING_MS = 120;
const TIMEOUT_MS = 8000;

/** The latest answer of /status. */
let status;

/** The node no longer takes the password with which the page was opened. */
class SignedOut extends Error {}

async function ask(path, query = {}) {
  // Without the page's own credentials, which `fetch` refuses in a URL.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const headers = { "X-Requested-With": "fetch" };
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    () => {
      throw new Error("the node does not answer");
    },
  );
  if (response.status === 401) throw new SignedOut("the node no longer takes your password");
  if (!response.ok) throw new Error((await response.text()) || `HTTP status ${response.status}`);
  return response.json();
}

/** Returns a function that fills `target` from `render`, unless a later call has begun. */
function filler(target, render) {
  let latest = 0;
  return async () => {
    const turn = ++latest;
    const content = await render().catch((error) => views.complaint(sentence(error.message)));
    if (turn === latest) show(target, content);
  };
}

/** The tags that are near their end, and then the busiest. */
function tagsInUse() {
  const ending = status?.fullest.filter(isEnding) ?? [];
  const others =
    status?.busiest.filter((busy) => !ending.some(({ tag }) => tag === busy.tag)) ?? [];
  const list = [...ending, ...others];
  return list.length ? views.tags(list) : views.note("No tag has been used on this node lately.");
}

async function tagsFound(prefix) {
  const { tags, more, store_trouble } = await ask("tags", { prefix });
  const where = store_trouble ? " in memory" : "";
  return [
    store_trouble &&
      views.caution(
        `Only this node’s memory was searched, since the store failed: ${store_trouble}.`,
      ),
    tags.length
      ? views.tags(tags)
      : !more && views.note(`No tag${where} begins with “${prefix.trim()}”.`),
    more && views.note("There may be more. Type more to narrow them down."),
  ];
}

const showTags = filler($("tag-list"), async () => {
  const prefix = $("search").value;
  const isSearch = prefix.trim() !== "";
  show($("tags-title"), isSearch ? "Tags found" : "Tags in use");
  return isSearch ? tagsFound(prefix) : tagsInUse();
});

const showDecoded = filler($("decoded"), async () => {
  const id = $("id").value.trim();
  if (!id) return views.note("See when an ID was made, and by which worker.");
  return views.decoded(await ask("decode", { id, layout: $("layout").value }), Date.now());
});

/** The first finding is the gravest. */
function showVerdict(findings) {
  const [{ level, title }] = findings;
  $("health").className = `card ${level}`;
  show($("verdict"), health.verdict(findings));
  document.title = [title, status?.nodes[0].host, "idgen"].filter(Boolean).join(" · ");
}

function showFailure(error) {
  const isSignedOut = error instanceof SignedOut;
  const detail = `${sentence(error.message)} What follows is the last that it said.`;
  showVerdict([
    {
      level: isSignedOut ? "warn" : "bad",
      title: isSignedOut ? "Signed out" : "No answer",
      detail,
    },
  ]);
  const signIn = Object.assign(h("a", "Sign in again"), {
    href: location.origin + location.pathname,
  });
  show($("checks"), isSignedOut && h("li", signIn));
}

function showStatus() {
  const found = problems(status);
  showVerdict(found.length ? found : [health.HEALTHY]);
  for (const part of ["identity", "checks", "rate", "issued", "figures"])
    show($(part), health[part](status));
  const { peak, line, area } = health.chart(status);
  show($("peak"), peak);
  $("line").setAttribute("d", line);
  $("area").setAttribute("d", area);
  show($("nodes"), views.nodes(status));
  const layouts = status.layouts.toSorted((a, b) => b.default - a.default);
  show($("own-layouts"), layouts.filter(({ issues }) => issues).map(views.layout));
  show($("other-layouts"), layouts.filter(({ issues }) => !issues).map(views.layout));
  show(
    $("layout"),
    new Option("Guess layout", ""),
    layouts.map(({ name }) => h("option", name)),
  );
}

async function poll() {
  try {
    status = await ask("status");
    document.body.classList.remove("stale");
    showStatus();
    // A lookup that failed may work now.
    if ($("decoded").querySelector(".complaint")) showDecoded();
    await showTags();
  } catch (error) {
    document.body.classList.add("stale");
    showFailure(error);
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
