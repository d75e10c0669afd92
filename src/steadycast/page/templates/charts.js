// Draws each figure's data at the figure's own width, so that its text keeps its size.

const CHARACTER = 7.6; // pixels, generously, of a 12 px label
const ROOM_FOR_TICK = 78;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Markup of numbers and of this script's own words only. Users' text goes in through `element`.
function shape(tag, attributes, text = "") {
  const pairs = Object.entries(attributes).map(([name, value]) => ` ${name}="${value}"`);
  return `<${tag}${pairs.join("")}>${text}</${tag}>`;
}

function readPlot(figure) {
  const plot = JSON.parse(figure.dataset.plot);
  const traces = plot.traces.map(([label, colour, kind, start, values, upper]) => (
    { label, colour, start, kind: upper ? "band" : kind, values: unpack(values), upper: unpack(upper) }));
  return { ...plot, traces, unit: plot.x.unit, xs: places(plot.x) };
}

// The places of a trace from `from` on, as stretches without a gap.
function stretches(trace, from) {
  const found = [[]];
  for (let i = Math.max(from, trace.start); i < trace.start + trace.values.length; i++) {
    if (Number.isFinite(trace.values[i - trace.start])) found.at(-1).push(i);
    else if (found.at(-1).length) found.push([]);
  }
  return found.filter((stretch) => stretch.length);
}

function valueRange(traces, from) {
  let low = Infinity, high = -Infinity;
  for (const trace of traces) {
    const skipped = Math.max(from - trace.start, 0), base = trace.kind === "bars" ? [0] : [];
    for (const value of base.concat(trace.values.slice(skipped), trace.upper.slice(skipped))) {
      if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  if (low > high) return [0, 1];
  const flat = high - low <= 1e-9 * Math.abs(high);
  const margin = flat ? Math.abs(high) / 10 || 1 : (high - low) / 20;
  return [low >= 0 ? Math.max(low - margin, 0) : low - margin, high + margin];
}

function traceShape(trace, from, toX, toY, slot) {
  const point = (values, i, shift = 0) => `${(toX(i) + shift).toFixed(1)},${toY(values[i - trace.start]).toFixed(1)}`;
  // A lone value gets a little width, or it would not show.
  const along = (values, stretch) => (stretch.length > 1
    ? stretch.map((i) => point(values, i)) : [-3, 3].map((shift) => point(values, stretch[0], shift)));
  const paths = stretches(trace, from).map((stretch) => {
    if (trace.kind === "bars") return stretch.map((i) => `M${point(trace.values, i)}V${toY(0).toFixed(1)}`).join("");
    const line = `M${along(trace.values, stretch).join("L")}`;
    return trace.kind === "band" ? `${line}L${along(trace.upper, stretch).reverse().join("L")}Z` : line;
  });
  const thickness = trace.kind === "bars" ? Math.min(Math.max(0.6 * slot, 1), 14) : slot < 2 ? 1 : 1.8;
  return shape("path", { class: `${trace.kind} ${trace.colour}`, "stroke-width": thickness, d: paths.join("") });
}

function drawing(plot, title, from, width, height) {
  const [low, high] = valueRange(plot.traces, from), last = plot.xs.length - 1;
  const ticks = roundTicks(low, high, height / 42), labels = valueLabels(ticks);
  const left = 8 + CHARACTER * Math.max(...labels.map((label) => label.length)), right = width - 8;
  const top = 16, bottom = height - (plot.xName ? 38 : 22), first = plot.xs[from];
  const reach = plot.xs[last] - first || 1, atX = (x) => left + 6 + ((x - first) / reach) * (right - left - 6);
  const toX = (i) => atX(plot.xs[i]), toY = (y) => bottom - ((y - low) / (high - low)) * (bottom - top);

  const parts = ticks.map((tick, i) => shape("path", { class: "rule", d: `M${left},${toY(tick)}H${right}` })
    + shape("text", { x: left - 6, y: toY(tick) + 4, "text-anchor": "end" }, labels[i]));
  for (const [x, label] of timeTicks(first, first + reach, Math.max((right - left) / ROOM_FOR_TICK, 4), plot.unit)) {
    const centre = Math.min(atX(x), width - (CHARACTER * label.length) / 2);
    parts.push(shape("path", { class: "axis", d: `M${atX(x)},${bottom}v4` }),
      shape("text", { x: centre, y: bottom + 17, "text-anchor": "middle" }, label));
  }
  for (const [start, end] of plot.spans.filter((span) => span[1] >= from)) {
    const x = toX(Math.max(start, from)) - 2;
    parts.push(shape("rect", { class: "span", x, y: top, width: toX(end) + 2 - x, height: bottom - top }));
  }
  parts.push(shape("path", { class: "axis", d: `M${left},${bottom}H${right}` }));
  const bandsFirst = [...plot.traces].sort((a, b) => (b.kind === "band") - (a.kind === "band"));
  parts.push(...bandsFirst.map((trace) => traceShape(trace, from, toX, toY, (right - left) / (last - from + 1))));
  parts.push(shape("text", { class: "name", x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }));
  parts.push(shape("path", { class: "cursor", d: `M0,${top}V${bottom}` }));

  const frame = element("div", "frame");
  frame.innerHTML = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", tabindex: 0 }, parts.join(""));
  frame.querySelector(".name").textContent = plot.xName;
  frame.firstChild.setAttribute("aria-label", `${title}. The arrow keys show its values.`);
  showValues(frame, plot, from, toX);
  return frame;
}

function valuesAt(plot, i) {
  const lines = plot.traces.filter((trace) => Number.isFinite(trace.values[i - trace.start])).map((trace) => {
    const ends = trace.kind === "band" ? [trace.values, trace.upper] : [trace.values];
    return element("div", "", `${trace.label} `, element("b", "", ends.map((end) => written(end[i - trace.start], 5)).join(" to ")));
  });
  const marks = plot.spans.filter(([start, end]) => start <= i && i <= end).map((span) => element("div", "", span[2]));
  return [element("b", "", `${plot.xName} ${timeLabel(plot.xs[i], plot.unit)}`), ...lines, ...marks];
}

function showValues(frame, plot, from, toX) {
  const svg = frame.firstChild, tip = element("div", "tip"), last = plot.xs.length - 1;
  let at = last;
  tip.setAttribute("role", "tooltip");
  frame.append(tip);
  function show(i) {
    at = Math.min(Math.max(i, from), last);
    frame.classList.add("pointed");
    tip.replaceChildren(...valuesAt(plot, at));
    const x = toX(at), beside = x > frame.clientWidth / 2 ? x - tip.offsetWidth - 10 : x + 10;
    tip.style.left = `${Math.max(Math.min(beside, frame.clientWidth - tip.offsetWidth), 0)}px`;
    svg.querySelector(".cursor").setAttribute("transform", `translate(${x})`);
  }
  svg.onpointermove = svg.onpointerdown = (event) => {
    const x = event.clientX - svg.getBoundingClientRect().left;
    let nearest = from;
    for (let i = from; i <= last; i++) if (Math.abs(toX(i) - x) < Math.abs(toX(nearest) - x)) nearest = i;
    show(nearest);
  };
  svg.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) show(at + step);
  };
  svg.onblur = () => frame.classList.remove("pointed");
  svg.onpointerleave = (event) => event.pointerType === "mouse" && svg.onblur();
}

function legend(plot) {
  const keys = plot.traces.map((trace) => element("span", `key ${trace.kind} ${trace.colour}`, trace.label));
  if (plot.spans.length) keys.push(element("span", "key span", "Unusual"));
  return element("div", "legend", ...(keys.length > 1 ? keys : []));
}

function draw(figure) {
  const width = figure.clientWidth;
  if (!width || figure.drawnAt === width) return;
  figure.drawnAt = width;
  const plot = readPlot(figure), height = Math.min(Math.max(0.3 * width, 190), 250);
  const views = plot.closeUp ? [[...plot.closeUp, height], [plot.title, 0, 0.8 * height]] : [[plot.title, 0, height]];
  figure.replaceChildren(...views.flatMap(([title, from, tall], i) => [
    element("div", "caption", element("b", "", title), i ? "" : legend(plot)),
    drawing(plot, title, from, width, tall)]));
}

const drawAll = () => document.querySelectorAll("figure[data-plot]").forEach(draw);
document.documentElement.classList.add("scripted");
addEventListener("resize", drawAll);
drawAll();
