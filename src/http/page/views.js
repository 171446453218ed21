// Tags, nodes, layouts and decoded IDs, each as elements.

import { h, phrases, sized, titled } from "./dom.js";
import { NONE, compact, date, milliseconds, offset, span, whole } from "./format.js";

const LOW_RUNWAY_SECONDS = 60;

const badge = (text) => h("span.badge", text);
const gauge = (share) => sized(Math.min(1, Math.max(0, share)), h("span.gauge"));

export const note = (text) => h("p.empty", text);
export const complaint = (text) => h("p.complaint", text);

/** Each column is a heading, the classes of its cells, and what to show of an item. */
function table(columns, items) {
  const head = columns.map(([heading, classes]) => h(`th${classes}`, heading));
  const row = (item) => h("tr", columns.map(([, classes, cell]) => h(`td${classes}`, cell(item))));
  return h("table", h("thead", h("tr", head)), h("tbody", items.map(row)));
}

function tagName({ tag, form, strict, options }) {
  return [titled(options, h("bdi.name", tag)), form !== "plain" && badge(form), strict && badge("strict")];
}

function runway({ here }, fullSeconds) {
  const seconds = here?.runway_seconds;
  if (seconds == null) return NONE;
  return h(seconds < LOW_RUNWAY_SECONDS ? "span.warn" : "span.good", span(seconds), gauge(seconds / fullSeconds));
}

export function tags(list, { full_runway_seconds }) {
  const figure = (name) => ({ here }) => (here?.[name] ? compact(here[name]) : NONE);
  const columns = [
    ["Tag", "", tagName],
    ["Last ID here", ".right.id.wide", ({ here }) => here?.last_id ?? NONE],
    list[0].max_id != null && ["Reserved to", ".right.id", ({ max_id }) => max_id],
    ["IDs a second", list[0].max_id == null ? ".right" : ".right.wide", figure("rate")],
    ["Next lease", ".right.wide", figure("step")],
    ["Buffered", ".right", figure("buffered")],
    ["Runway", ".right.runway", (tag) => runway(tag, full_runway_seconds)],
  ];
  return table(columns.filter(Boolean), list);
}

export function nodes([self, ...peers]) {
  const name = (node) => [titled(node.id, h("bdi.name", node.host)), node === self && badge("this node"), h("span.note", node.address)];
  const workers = (node) => Object.entries(node.workers).map(([layout, worker]) => h("span.pair", `${layout} `, h("b", String(worker))));
  const clock = (node) => h(node.serving ? "span.dot.good" : "span.dot.bad", !node.serving && "wrong, ", node.clock_offset_ms === null ? NONE : offset(node.clock_offset_ms));
  peers.sort((a, b) => `${a.host} ${a.address}`.localeCompare(`${b.host} ${b.address}`, "en", { numeric: true }));
  return table([["Node", "", name], ["Worker IDs", "", workers], ["Clock", ".right", clock]], [self, ...peers]);
}

const role = (name) => (name === "time" || name === "sequence" ? name : "worker");

/** A layout's fields, to scale within 64 bits. */
function bits(fields) {
  const unused = 64 - fields.reduce((sum, { bits }) => sum + bits, 0);
  const cell = ({ name, bits }) => titled(`${name}: ${bits} bits`, sized(bits, h(`span.${role(name)}`, h("i", name), h("b", String(bits)))));
  return h("div.bits", unused > 0 && titled(`unused: ${unused} bits`, sized(unused, h("span.unused"))), fields.map(cell));
}

export function layout(it) {
  const facts = [
    `${whole(it.ids_per_tick)} IDs every ${milliseconds(it.tick_ms)}`,
    `since ${date(it.epoch)}`,
    it.free_workers != null && `${whole(it.free_workers)} worker IDs free`,
  ];
  const end = it.remaining_seconds ? ["runs out ", h("b", date(it.runs_out)), `, in ${span(it.remaining_seconds)}`] : ["ran out ", h("b", date(it.runs_out))];
  return h(
    "article",
    h("div.heading", h("h3", h("span", it.name), it.default && badge("default")), h("span.note", end)),
    bits(it.fields),
    h("p.note", phrases(...facts)),
  );
}

export function decoded({ layout, time, unix_ms, fields, warning }, now) {
  const part = ([name, value]) => h(`div.${name === "layout" ? "plain" : role(name)}`, h("dt.label", name), h("dd", value));
  const age = (now - unix_ms) / 1000;
  const when = time && h("div.time", h("dt.label", age < 0 ? `time, in ${span(-age)}` : `time, ${span(age)} ago`), h("dd", time));
  return [h("dl.parts", when, fields.map(part), part(["layout", layout])), warning && note(`Warning: ${warning}.`)];
}
