// What is wrong, if anything. The limits are those of conf/alerts.yml.

import { YEAR_SECONDS, offset, sentence, span, whole } from "./format.js";

const ENDING_PERCENT = 80;
const DRIFT_MS = 5000;
const CROWDED_SHARE = 0.9;

/** A failure counts as present for the first of these, and as recent for the second. */
const PRESENT_SECONDS = 10;
const RECENT_SECONDS = 60;

const MAX_NAMES = 3;

const bad = (title, detail) => ({ level: "bad", title, detail });
const warn = (title, detail) => ({ level: "warn", title, detail });

export const isExhausted = ({ ids_left, here }) => ids_left === "0" && !here?.buffered;
export const isEnding = ({ used_percent }) => used_percent >= ENDING_PERCENT;
export const isDrifting = (offsetMs) => Math.abs(offsetMs) > DRIFT_MS;

function names(texts) {
  return texts.slice(0, MAX_NAMES).join(", ") + (texts.length > MAX_NAMES ? " and others" : "");
}

function* ofDependencies({ doubt, store, coordinator }) {
  const meanwhile = "Tags are served until their buffers run out";
  if (doubt) yield bad("The store is in doubt", `${meanwhile}: ${doubt}.`);
  else if (store.trouble)
    yield bad("The store is failing", `${meanwhile}. Cause: ${store.trouble}.`);
  if (coordinator.trouble) {
    const detail = `Snowflakes are served up to their ceilings. Cause: ${coordinator.trouble}.`;
    yield bad("The coordinator is failing", detail);
  }
}

function* ofClocks({ clock, nodes: [, ...peers], coordinator }) {
  if (!clock.sound) {
    const detail = "It stepped back, or is far from the others. Correct it: snowflakes need it.";
    yield bad("The clock is wrong", detail);
  } else if (isDrifting(clock.offset_ms)) {
    const detail = `It is ${offset(clock.offset_ms)} from the other clocks. Check NTP.`;
    yield warn("The clock is drifting", detail);
  } else if (!coordinator.trouble) {
    const drifting = peers.filter((peer) => isDrifting(peer.clock_offset_ms));
    const list = drifting.map((peer) => `${peer.host} (${offset(peer.clock_offset_ms)})`);
    if (list.length) yield warn("Another node’s clock is drifting", `Check NTP on ${names(list)}.`);
  }
}

function* ofTags({ fullest }) {
  const exhausted = fullest.filter(isExhausted).map(({ tag }) => `“${tag}”`);
  if (exhausted.length) {
    const detail = `No ID is left in ${names(exhausted)}. Allow a higher MAX, or use a new tag.`;
    yield bad("A tag is exhausted", detail);
  }
  const ending = fullest.filter((tag) => isEnding(tag) && !isExhausted(tag));
  const list = ending.map(({ tag, used_percent }) => `“${tag}” (${used_percent}%)`);
  if (list.length) yield warn("A tag is near its end", `Most IDs are used in ${names(list)}.`);
}

function* ofRequests({ failures }) {
  const describe = ({ cause, message }) => sentence(message || `cause: ${cause}`);
  const within = (seconds) => failures.filter(({ seconds_ago }) => seconds_ago < seconds);
  const [present, recent] = [within(PRESENT_SECONDS), within(RECENT_SECONDS)];
  if (present.length) yield bad("Requests are failing", present.map(describe).join(" "));
  else if (recent.length)
    yield warn("Requests failed in the last minute", recent.map(describe).join(" "));
}

function* ofConnections({ connections, max_connections, connection_refused_seconds_ago }) {
  const refusedAgo = connection_refused_seconds_ago ?? Infinity;
  const open = `${whole(connections)} of ${whole(max_connections)}`;
  const detail = `${open} are open. Raise --max-connections.`;
  if (refusedAgo < PRESENT_SECONDS || connections >= max_connections) {
    yield bad("New connections are refused", detail);
  } else if (refusedAgo < RECENT_SECONDS) {
    yield warn("Connections were refused in the last minute", detail);
  } else if (connections > CROWDED_SHARE * max_connections) {
    yield warn("Connections are near their limit", detail);
  }
}

function* ofNodes({ draining, nodes }) {
  if (draining)
    yield warn("Draining", "This node was told to stop, and is answering its last requests.");
  const others = nodes.filter((node) => node.has_other_rules).map(({ host }) => host);
  if (others.length) {
    const detail = `New tags get other options on ${names(others)}. Give all the same rules.`;
    yield warn("Nodes have different rules for tags", detail);
  }
}

function* ofLayouts({ layouts }) {
  for (const { name, issues, free_workers, worker, remaining_seconds } of layouts) {
    if (issues && remaining_seconds < YEAR_SECONDS) {
      const detail = `Layout ${name} has ${span(remaining_seconds)} left. Use a later epoch.`;
      yield warn("A layout is at its end", detail);
    }
    if (free_workers === 0 && worker == null) {
      const detail = `This node cannot issue layout ${name}, since all its worker IDs are held.`;
      yield warn("No free worker ID", detail);
    }
  }
}

/** Everything that is wrong, gravest first. */
export function problems(status) {
  const checks = [ofDependencies, ofClocks, ofTags, ofRequests, ofConnections, ofNodes, ofLayouts];
  const found = checks.flatMap((check) => [...check(status)]);
  return ["bad", "warn"].flatMap((level) => found.filter((problem) => problem.level === level));
}
