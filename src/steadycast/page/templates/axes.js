"use strict";
// Numbers and times: how they are read, written and spaced along an axis.

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const MINUTE = 60e3, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MONTH = 30.44 * DAY;
const CLOCK_STEPS = [1e3, 1e4, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR,
  DAY, 2 * DAY, 7 * DAY, 14 * DAY];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 240, 300, 600, 1200, 2400, 6000, 12000, 60000];
const FINEST = { year: 12 * MONTH, quarter: 3 * MONTH, month: MONTH, day: DAY, time: 0 };

const unpack = (text) => (text ? text.split(" ").map(Number) : []);

function written(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 1);
  const whole = size >= 10 ** (digits - 1);
  return value.toLocaleString("en", whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

// Round values from `low` to `high`, about `wanted` of them.
function roundTicks(low, high, wanted, least = 0) {
  const rough = (high - low) / wanted, power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(least, power * [1, 2, 5, 10].find((each) => each * power >= rough));
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, i) => (first + i) * step + 0);
}

function valueLabels(ticks) {
  const largest = Math.max(...ticks.map(Math.abs));
  if (largest >= 1e15 || largest < 1e-4) return ticks.map((tick) => String(Number(tick.toPrecision(12))));
  const notation = largest >= 1e5 ? "compact" : "standard";
  return ticks.map((tick) => tick.toLocaleString("en", { notation, maximumSignificantDigits: 12 }));
}

function monthStart(months) {
  return new Date(0).setUTCMonth(months);
}

// Each place on the axis as a number: milliseconds, for times.
function places({ unit, first, steps, n }) {
  const gaps = unpack(steps), counts = [first];
  for (let i = 1; i < n; i++) counts.push(counts[i - 1] + gaps[(i - 1) % gaps.length]);
  if (unit === "number" || unit === "time") return counts;
  return counts.map((count) => (unit === "day" ? count * DAY : monthStart(count)));
}

function timeLabel(x, unit) {
  if (unit === "number") return String(x);
  const time = new Date(x), year = time.getUTCFullYear(), month = time.getUTCMonth();
  if (unit === "year") return String(year);
  if (unit === "quarter") return `Q${Math.floor(month / 3) + 1} ${year}`;
  if (unit === "month") return `${MONTHS[month]} ${year}`;
  const day = `${WEEKDAYS[time.getUTCDay()]} ${time.getUTCDate()} ${MONTHS[month]} ${year}`;
  return unit === "day" ? day : `${day}, ${clock(time)}`;
}

const clock = (time) => time.toISOString().slice(11, 19).replace(/:00$/, "");

// Pairs of a place and its label.
function timeTicks(low, high, wanted, unit) {
  if (unit === "number") return roundTicks(low, high, wanted, 1).map((x) => [x, String(x)]);
  const rough = Math.max((high - low) / wanted, FINEST[unit]), ticks = [];
  const step = CLOCK_STEPS.find((each) => each >= rough);
  if (step) {
    for (let x = Math.ceil(low / step) * step; x <= high; x += step) {
      const time = new Date(x);
      ticks.push([x, x % DAY ? clock(time) : `${time.getUTCDate()} ${MONTHS[time.getUTCMonth()]}`]);
    }
    return ticks;
  }
  const months = MONTH_STEPS.find((each) => each * MONTH >= rough), start = new Date(low);
  const first = Math.floor((12 * start.getUTCFullYear() + start.getUTCMonth()) / months) * months;
  for (let m = first; monthStart(m - 12 * 1970) <= high; m += months) {
    ticks.push([monthStart(m - 12 * 1970), m % 12 ? MONTHS[m % 12] : String(m / 12)]);
  }
  return ticks.filter(([x]) => x >= low);
}
