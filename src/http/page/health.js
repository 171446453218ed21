// The top of the page: how the node is, in a word and in a few figures.

import { h, phrases } from "./dom.js";
import { NONE, compact, offset, span, whole } from "./format.js";
import { isDrifting } from "./problems.js";

const ENGINES = {
  sqlite: "SQLite",
  postgres: "PostgreSQL",
  postgresql: "PostgreSQL",
  mysql: "MySQL",
  mariadb: "MariaDB",
};
const KINDS = { segment: "Tag IDs so far", snowflake: "Snowflakes", uuid: "UUIDs" };

export const HEALTHY = {
  level: "good",
  title: "Healthy",
  detail: "The store answers, the clock is sound, and no request is failing.",
};

/** The first finding is the headline. */
export function verdict([first, ...others]) {
  return [
    h("h2", first.title),
    h("p", first.detail),
    others.map(({ title, detail }) => h("p", h("b", `${title}. `), detail)),
  ];
}

export function checks({ doubt, store, coordinator, clock, nodes }) {
  const check = (name, level, text) => h(`li.${level}`, h("span.label", name), h("b", text));
  const dependency = (name, { kind }, fault) =>
    check(name, fault ? "bad" : "good", (ENGINES[kind] ?? kind) + (fault ? `, ${fault}` : ""));
  const clockLevel = !clock.sound ? "bad" : isDrifting(clock.offset_ms) ? "warn" : "good";
  const isCompared = nodes.length > 1 || clock.offset_ms !== 0;
  return [
    dependency("Store", store, doubt ? "in doubt" : store.trouble && "failing"),
    dependency("Coordinator", coordinator, coordinator.trouble && "failing"),
    isCompared
      ? check("Clock vs others", clockLevel, offset(clock.offset_ms))
      : check("Clock", clockLevel, clock.sound ? "Steady" : "Stepped back"),
  ];
}

export function identity({ nodes: [self], version, uptime_seconds }) {
  return [
    h("b", self.host),
    h("span", self.address),
    h("span", `v${version}`),
    h("span", `up ${span(uptime_seconds)}`),
  ];
}

export function rate({ traffic: { samples } }) {
  return [
    h("span.label", "IDs a second"),
    h("strong", samples.length ? whole(samples.at(-1).ids) : NONE),
  ];
}

export function issued({ traffic: { totals } }) {
  const total = ([kind, name]) =>
    h("div", h("dt.label", name), h("dd", compact(totals.issued[kind] ?? 0)));
  return Object.entries(KINDS).map(total);
}

/** SVG paths, with the latest sample at the right edge. */
export function chart({ traffic: { samples, max_samples } }) {
  const peak = Math.max(0, ...samples.map(({ ids }) => ids));
  const x = (index) => (100 * (max_samples - samples.length + index)) / (max_samples - 1);
  const points = samples.map(
    ({ ids }, index) => `${x(index)} ${100 - (peak && (92 * ids) / peak)}`,
  );
  const line = points.length ? `M${points.join("L")}` : "";
  return { peak: `peak ${whole(peak)}`, line, area: line && `${line}V100H${x(0)}Z` };
}

export function figures({
  runway_seconds: { segment, snowflake },
  traffic,
  connections,
  max_connections,
  tags_in_memory,
}) {
  const figure = (name, value, note) =>
    h("div", h("span.label", name), h("strong", value), h("span.note", note));
  const runways = [segment, snowflake].filter((seconds) => seconds != null);
  const causes = Object.entries(traffic.totals.errors)
    .filter(([, count]) => count)
    .sort((a, b) => b[1] - a[1]);
  const errors = causes.map(([cause, count]) => `${cause} ${compact(count)}`);
  const runway = span(runways.length ? Math.min(...runways) : null);
  return [
    figure(
      "Runway in an outage",
      runway,
      phrases(`tags ${span(segment)}`, `snowflakes ${span(snowflake)}`),
    ),
    figure(
      "Errors a second",
      compact(traffic.samples.at(-1)?.errors ?? 0),
      errors.length ? ["so far: ", ...phrases(...errors)] : "none so far",
    ),
    figure("Connections", whole(connections), `of ${whole(max_connections)}`),
    tags_in_memory == null
      ? figure("Tags in memory", NONE, "you see only some tags")
      : figure("Tags in memory", whole(tags_in_memory), "on this node"),
  ];
}
