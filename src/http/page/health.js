// The top of the page: how the node is, in a word and in a few figures.

import { h, phrases, titled } from "./dom.js";
import { NONE, YEAR_SECONDS, compact, offset, span, whole } from "./format.js";

const ENGINES = { sqlite: "SQLite", postgres: "PostgreSQL", postgresql: "PostgreSQL", mysql: "MySQL", mariadb: "MariaDB" };
const KINDS = { segment: "Tag IDs so far", snowflake: "Snowflakes", uuid: "UUIDs" };

/** Everything that is wrong, gravest first. */
function problems({ draining, doubt, store, coordinator, clock, layouts }) {
  const found = [];
  const note = (level, title, detail) => found.push({ level, title, detail });
  if (doubt) note("bad", "The store is in doubt", `Tags are served until their buffers run out: ${doubt}.`);
  else if (store.trouble) note("bad", "The store is failing", `Tags are served until their buffers run out. Cause: ${store.trouble}.`);
  if (coordinator.trouble) {
    note("bad", "The coordinator is failing", `Snowflakes are served up to their ceilings. Cause: ${coordinator.trouble}.`);
  }
  if (!clock.sound) note("bad", "The clock is wrong", "It stepped back, or is far from the other nodes’. Correct it: snowflakes depend on it.");
  if (draining) note("warn", "Draining", "This node was told to stop, and is answering its last requests.");
  for (const { name, issues, free_workers, worker, remaining_seconds } of layouts) {
    if (issues && remaining_seconds < YEAR_SECONDS) {
      note("warn", "A layout is at its end", `Layout ${name} has ${span(remaining_seconds)} left. Move to one with a later epoch.`);
    }
    if (free_workers === 0 && worker == null) {
      note("warn", "No free worker ID", `Other nodes hold every worker ID of layout ${name}, so this one cannot issue it.`);
    }
  }
  return found;
}

export function judge(status) {
  const found = problems(status);
  if (found.length) return { ...found[0], details: found.map(({ detail }) => detail) };
  return { level: "good", title: "Healthy", details: ["The store answers, the clock is sound, and IDs are being served."] };
}

export const verdict = ({ title, details }) => [h("h2", title), ...details.map((detail) => h("p", detail))];

export function checks({ store, coordinator, clock, nodes }) {
  const check = (name, ok, text) => h(ok ? "li.good" : "li.bad", h("span.label", name), h("b", text));
  const dependency = (name, { kind, trouble }) => check(name, !trouble, (ENGINES[kind] ?? kind) + (trouble ? ", failing" : ""));
  const agreement = nodes.length > 1 ? offset(clock.offset_ms) : clock.sound ? "Steady" : "Stepped back";
  return [dependency("Store", store), dependency("Coordinator", coordinator), check(nodes.length > 1 ? "Clock vs peers" : "Clock", clock.sound, agreement)];
}

export function identity({ nodes: [self], version, uptime_seconds }) {
  return [h("b", self.host), h("span", self.address), h("span", `v${version}`), h("span", `up ${span(uptime_seconds)}`)];
}

export function rate({ traffic: { samples } }) {
  return [h("span.label", "IDs a second"), h("strong", samples.length ? whole(samples.at(-1).ids) : NONE)];
}

export function issued({ traffic: { totals } }) {
  const total = ([kind, name]) => h("div", h("dt.label", name), h("dd", compact(totals.issued[kind] ?? 0)));
  return Object.entries(KINDS).map(total);
}

/** SVG paths, with the latest sample at the right edge. */
export function chart({ traffic: { samples, max_samples } }) {
  const peak = Math.max(0, ...samples.map(({ ids }) => ids));
  const x = (index) => (100 * (max_samples - samples.length + index)) / (max_samples - 1);
  const points = samples.map(({ ids }, index) => `${x(index)} ${100 - (peak && (92 * ids) / peak)}`);
  const line = points.length ? `M${points.join("L")}` : "";
  return { peak: `peak ${whole(peak)}`, line, area: line && `${line}V100H${x(0)}Z` };
}

export function figures({ runway_seconds: { segment, snowflake }, traffic, connections, max_connections, tags_in_memory }) {
  const figure = (name, value, note) => h("div", h("span.label", name), h("strong", value), h("span.note", note));
  const runways = [segment, snowflake].filter((seconds) => seconds != null);
  const causes = Object.entries(traffic.totals.errors).filter(([, count]) => count).sort((a, b) => b[1] - a[1]);
  const errors = causes.map(([cause, count]) => `${cause} ${compact(count)}`);
  return [
    titled(
      "How long this node can serve everything if the store and the coordinator stop now",
      figure("Runway", span(runways.length ? Math.min(...runways) : null), phrases(`tags ${span(segment)}`, `snowflakes ${span(snowflake)}`)),
    ),
    titled(
      errors.join(", "),
      figure("Errors a second", compact(traffic.samples.at(-1)?.errors ?? 0), errors.length ? `so far: ${errors.slice(0, 2).join(", ")}` : "none so far"),
    ),
    figure("Connections", whole(connections), `of ${whole(max_connections)}`),
    figure("Tags in memory", whole(tags_in_memory), "on this node"),
  ];
}
