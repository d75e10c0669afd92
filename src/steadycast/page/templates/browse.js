
// Saves the forecasts as CSV, and finds, sorts and opens the series of a panel.

const ROWS_AT_FIRST = 25, ROWS_MORE = 500;
const byId = (id) => document.getElementById(id);
const audit = JSON.parse(byId("data")?.textContent ?? "null");

// A row for each period: the time, then the forecast and its intervals.
function forecastRows(series) {
  const values = unpack(series.forecast), times = audit.times[series.times];
  const width = values.length / times.length;
  return times.map((time, i) => [time, ...values.slice(i * width, (i + 1) * width)]);
}

// A spreadsheet would run text that starts like a formula.
function csvCell(value) {
  if (typeof value === "number") return Number.isFinite(value) ? String(value) : "";
  const text = /^\s*[=+\-@]/.test(value) && Number.isNaN(Number(value)) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// With `advised`, each row has its series' status and what to do, and a series without a forecast has one row.
function saveCsv(chosen, advised) {
  const rows = chosen.flatMap((series) => (series.times === null ? [audit.headings.map(() => "")] : forecastRows(series))
    .map((row) => [...series.ids, ...row, ...(advised ? [series.status, series.advice] : [])]));
  const lines = [[...audit.columns, ...(advised ? audit.further : [])], ...rows].map((row) => `${row.map(csvCell).join(",")}\n`);
  const link = element("a");
  // Without the byte-order mark, Excel reads the file in the local code page.
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = "forecast.csv";
  link.click();
}

function forecastTable(series) {
  const rows = forecastRows(series), largest = rows.reduce((most, row) => Math.max(most, Math.abs(row[1])), 0);
  const decimals = Math.min(Math.max(3 - Math.floor(Math.log10(largest || 1)), 0), 20);
  const format = new Intl.NumberFormat("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, i) => element(tag, i ? "n" : "", cell)));
  const body = element("tbody");
  for (const [time, ...values] of rows) {
    body.append(line("td", [time, ...values.map((value) => (Number.isFinite(value) ? format.format(value) : "–"))]));
  }
  const save = element("button", "", "Save as CSV");
  save.onclick = () => saveCsv([series]);
  return element("section", "", element("div", "heading", element("h3", "", "The forecast in figures"), save),
    element("div", "scroll", element("table", "", element("thead", "", line("th", audit.headings)), body)));
}

// Text as a search sees it: without case or accents.
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase()
  .replace(/[øłđıßæœ]/g, (letter) => ({ ø: "o", ł: "l", đ: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe" })[letter]);

function browse() {
  const view = { key: "rank", sign: 1, shown: ROWS_AT_FIRST };
  audit.series.forEach((series, rank) => { Object.assign(series, { rank, text: folded(`${series.name} ${series.flags}`) }); });
  const collator = new Intl.Collator("en", { numeric: true });

  function compare(first, second) {
    const a = first[view.key], b = second[view.key];
    if (a === null || b === null) return (a === null) - (b === null);
    return view.sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
  }

  function row(series) {
    const link = element("a", "", element("bdi", "", series.name)), name = element("th", "", link, element("small", "", series.advice));
    link.href = `#s${series.rank + 1}`;
    name.scope = "row";
    const change = series.change === null ? "–" : `${series.change > 0 ? "+" : ""}${(100 * series.change).toFixed(1)}%`;
    return element("tr", "", name,
      element("td", "", element("span", `badge ${series.status}`, audit.statuses[series.status]), element("small", "", series.flags)),
      element("td", "n", written(series.total)), element("td", "n", change), element("td", "n", written(series.stake, 3)));
  }

  function list() {
    const words = folded(byId("search").value).split(/\s+/), status = byId("status").value;
    const found = audit.series.filter((series) => (!status || status.includes(series.status))
      && words.every((word) => series.text.includes(word))).sort(compare);
    byId("rows").replaceChildren(...found.slice(0, view.shown).map(row));
    byId("count").textContent = `Showing ${written(Math.min(view.shown, found.length))} of ${written(found.length)} series.`;
    byId("more").hidden = found.length <= view.shown;
  }

  // Each series waits in a noscript element: readable without this script, and free until opened.
  function open() {
    const held = /^#s\d+/.exec(location.hash), source = held && byId(`held-${held[0].slice(1)}`);
    const detail = byId("detail");
    byId("panel").hidden = Boolean(source);
    byId("back").hidden = !source;
    if (!source) {
      detail.replaceChildren();
      return scrollTo(0, view.scrolled ?? 0);
    }
    if (byId(held[0].slice(1))) return undefined;
    detail.innerHTML = source.textContent;
    const series = audit.series[held[0].slice(2) - 1];
    if (series.times !== null) detail.querySelector(".findings").after(forecastTable(series));
    drawAll();
    return scrollTo(0, 0);
  }

  for (const button of document.querySelectorAll("[data-sort]")) {
    button.onclick = () => {
      const key = button.dataset.sort, atFirst = key === "name" || key === "rank" ? 1 : -1;
      Object.assign(view, { key, sign: view.key === key ? -view.sign : atFirst });
      document.querySelector("[aria-sort]").removeAttribute("aria-sort");
      button.parentNode.setAttribute("aria-sort", view.sign > 0 ? "ascending" : "descending");
      list();
    };
  }
  byId("search").oninput = byId("status").onchange = list;
  byId("more").onclick = () => { view.shown += ROWS_MORE; list(); };
  byId("rows").onclick = () => { view.scrolled = scrollY; };
  addEventListener("hashchange", open);
  list();
  open();
}

if (audit) byId("save").onclick = () => saveCsv(audit.series, Boolean(byId("panel")));
if (byId("panel")) browse();
