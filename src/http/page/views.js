// Tags, nodes, layouts and decoded IDs, each as elements.

import { h, phrases, sized } from "./dom.js";
import { NONE, compact, date, milliseconds, offset, sentence, span, whole } from "./format.js";
import { isDrifting, isEnding, isExhausted } from "./problems.js";

const LOW_RUNWAY_SECONDS = 60;
const IDLE_SECONDS = 5;

/** A node reports at least every 10 seconds. */
const SILENT_SECONDS = 15;

/** With more IDs left than this, their number tells a reader nothing. */
const PLENTY = 1e15;

/** A field with fewer bits may have no room for its name. */
const NARROW_BITS = 10;

const badge = (text) => h("span.badge", text);
const small = (text) => h("span.note", text);

export const note = (text) => h("p.empty", text);
export const complaint = (text) => h("p.notice.complaint.bad", text);
export const caution = (text) => h("p.notice.warn", text);

/**
 * Each column is a heading, the classes of its cells, and what to show of an item. A cell repeats
 * its heading for narrow screens, which have no row of headings.
 */
function table(columns, items) {
  const head = columns.map(([heading, classes]) => h(`th${classes}`, heading));
  const cell =
    (item) =>
    ([heading, classes, content]) =>
      h(`td${classes}`, h("span.label", heading), content(item));
  return h(
    "table",
    h("thead", h("tr", head)),
    h(
      "tbody",
      items.map((item) => h("tr", columns.map(cell(item)))),
    ),
  );
}

function tagName({ tag, form, strict, gapless, options }) {
  const badges = [form !== "plain" && form, gapless ? "gapless" : strict && "strict"].filter(
    Boolean,
  );
  return [h("bdi.name", tag), badges.map(badge), small(options)];
}

/** Only a plain tag's counter is an ID. */
const reserved = ({ form, max_id }) => (form === "plain" ? max_id : `counter ${max_id}`);

function averageRate({ here }) {
  if (!here?.rate) return NONE;
  return [
    `${compact(here.rate)}/s`,
    here.idle_seconds >= IDLE_SECONDS && small(`idle for ${span(here.idle_seconds)}`),
  ];
}

function runway({ here }) {
  const seconds = here?.runway_seconds;
  return seconds != null && seconds < LOW_RUNWAY_SECONDS
    ? h("span.toned.warn", span(seconds))
    : span(seconds);
}

function rangeUsed(tag) {
  const level = isExhausted(tag) ? "toned.bad" : isEnding(tag) ? "toned.warn" : "good";
  const left = Number(tag.ids_left) + (tag.here?.buffered ?? 0);
  const used = h(
    `span.${level}`,
    `${tag.used_percent}%`,
    sized(tag.used_percent / 100, h("span.gauge")),
  );
  return [used, left < PLENTY && small(isExhausted(tag) ? "exhausted" : `${compact(left)} left`)];
}

export function tags(list) {
  const figure =
    (name) =>
    ({ here }) =>
      here?.[name] ? compact(here[name]) : NONE;
  const columns = [
    ["Tag", "", tagName],
    ["Last ID here", ".right.id.last", ({ here }) => h("bdi", here?.last_id ?? NONE)],
    list[0].max_id != null && ["Reserved to", ".right.id", reserved],
    ["Range used", ".right.range", rangeUsed],
    ["Average rate", ".right", averageRate],
    ["Next lease", ".right", figure("step")],
    ["Buffered", ".right", figure("buffered")],
    ["Runway", ".right", runway],
  ];
  return table(columns.filter(Boolean), list);
}

export function nodes({ nodes: [self, ...peers], coordinator }) {
  const name = (node) => [
    h("bdi.name", node.host),
    node === self && badge("this node"),
    small(node.address),
  ];
  const workers = (node) =>
    Object.entries(node.workers).map(([layout, worker]) =>
      h("span.pair", `${layout} `, h("b", String(worker))),
    );
  const clock = ({ serving, clock_offset_ms, report_age_seconds, id }) => {
    // Reports come through the coordinator, so without it a dead node looks like a living one.
    if (id !== self.id && coordinator.trouble) return h("span.dot.plain", "unknown");
    if (report_age_seconds >= SILENT_SECONDS)
      return h("span.dot.warn", `silent for ${span(report_age_seconds)}`);
    const level = !serving ? "bad" : isDrifting(clock_offset_ms) ? "warn" : "good";
    const word = { bad: "wrong, ", warn: "drifting, " }[level];
    return h(`span.dot.${level}`, word, clock_offset_ms === null ? NONE : offset(clock_offset_ms));
  };
  peers.sort((a, b) =>
    `${a.host} ${a.address}`.localeCompare(`${b.host} ${b.address}`, "en", { numeric: true }),
  );
  return table(
    [
      ["Node", "", name],
      ["Worker IDs", "", workers],
      ["Clock", ".right", clock],
    ],
    [self, ...peers],
  );
}

const role = (name) => (name === "time" || name === "sequence" ? name : "worker");

/** A layout's fields, to scale within 64 bits. */
function bits(fields) {
  const unused = 64 - fields.reduce((sum, { bits }) => sum + bits, 0);
  const cell = ({ name, bits }) =>
    sized(bits, h(`span.${role(name)}`, h("i", name), h("b", String(bits))));
  return h("div.bits", unused > 0 && sized(unused, h("span.unused")), fields.map(cell));
}

export function layout(it) {
  const narrow = it.fields.filter(({ bits }) => bits < NARROW_BITS);
  const facts = [
    ...narrow.map(({ name, bits }) => `${bits}-bit ${name}`),
    `${whole(it.ids_per_tick)} IDs every ${milliseconds(it.tick_ms)}`,
    `since ${date(it.epoch)}`,
    it.free_workers != null && `${whole(it.free_workers)} worker IDs free`,
  ];
  const end = it.remaining_seconds
    ? ["runs out ", h("b", date(it.runs_out)), `, in ${span(it.remaining_seconds)}`]
    : ["ran out ", h("b", date(it.runs_out))];
  return h(
    "article",
    h(
      "div.heading",
      h("h3", h("span", it.name), it.default && badge("default")),
      h("span.note", end),
    ),
    bits(it.fields),
    h("p.note", phrases(...facts)),
  );
}

export function decoded({ layout, time, unix_ms, fields, warning }, now) {
  const part = ([name, value]) =>
    h(`div.${name === "layout" ? "plain" : role(name)}`, h("dt.label", name), h("dd", value));
  const age = (now - unix_ms) / 1000;
  const when =
    time &&
    h(
      "div.time",
      h("dt.label", age < 0 ? `time, in ${span(-age)}` : `time, ${span(age)} ago`),
      h("dd", time),
    );
  return [
    warning && caution(sentence(warning)),
    h("dl.parts", when, fields.map(part), part(["layout", layout])),
  ];
}
