// Numbers and times, as people read them.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const NONE = "–";
export const YEAR_SECONDS = 365.25 * 86400;

const UNITS = [
  ["years", YEAR_SECONDS],
  ["days", 86400],
  ["h", 3600],
  ["min", 60],
];

export const whole = (number) => number.toLocaleString("en", { maximumFractionDigits: 0 });

export const compact = (number) => (number > 0 && number < 0.01 ? "<0.01" : short.format(number));

export function span(seconds) {
  if (seconds == null) return NONE;
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${whole(Math.floor(seconds / size))} ${unit}`;
}

export const milliseconds = (ms) => (ms < 1000 ? `${ms} ms` : span(ms / 1000));

export const offset = (ms) => (ms < 0 ? "−" : ms > 0 ? "+" : "") + milliseconds(Math.abs(ms));

export const date = (unixMs) => new Date(Math.min(unixMs, 8.64e15)).toISOString().split("T")[0];

export const sentence = (text) => text[0].toUpperCase() + text.slice(1).trimEnd() + ".";
