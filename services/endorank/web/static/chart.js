// Draws a plot as SVG, with at most one point for each column of pixels. web/plots.py makes the plot.

const MARGIN = { left: 52, right: 14, top: 14, bottom: 42 };
const LETTER_WIDTH = 6.5; // pixels, on average
const MAX_REASON_LETTERS = 34; // what fits the chart's height
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800]; // seconds
const SEGMENT_HEIGHT = 22; // pixels, of the strip above the curve
const MAX_TICKS = 50;

// Seconds as m:ss.
export function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const width = decimals ? "00.".length + decimals : "00".length;
  return `${minutes}:${(rounded % 60).toFixed(decimals).padStart(width, "0")}`;
}

// The scores that the vertical axis must span, so that several plots can share it.
export function scoreRange(plots) {
  let low = Infinity;
  let high = -Infinity;
  const span = (middle, reach) => {
    low = Math.min(low, middle - reach);
    high = Math.max(high, middle + reach);
  };
  for (const plot of plots) {
    plot.cuts.forEach((cut) => span(cut, 0.5));
    plot.score.forEach((score, at) => {
      if (score !== null) span(score, plot.uncertainty[at]);
    });
  }
  if (low > high) return [-1, 1]; // there is nothing to span
  const room = 0.1 * (high - low) || 1;
  return [low - room / 2, high + room];
}

// Draws the axes, the curve, the grades and the worst frames.
// Returns the function from a place in the study to pixels.
export function draw(svg, plot, [low, high]) {
  const { width, height } = svg.getBoundingClientRect();
  const { left } = MARGIN;
  const top = MARGIN.top + (plot.segments.length ? SEGMENT_HEIGHT : 0);
  const bottom = height - MARGIN.bottom;
  const grades = plot.names.map((name) => `Grade ${name}`);
  const scaleWidth = plot.scale ? 16 : 0;
  const right = width - MARGIN.right - scaleWidth - LETTER_WIDTH * Math.max(0, ...grades.map((grade) => grade.length));
  const first = plot.x[0] ?? 0;
  const last = plot.x.at(-1) ?? 0;
  const toX = (x) => left + 10 + (right - left - 20) * (last > first ? (x - first) / (last - first) : 0.5);
  const toY = (score) => bottom - ((bottom - top) * (score - low)) / (high - low);
  const add = (tag, attributes, text = "") => {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
  };
  const label = (text, x, y, style = "", turn = 0) =>
    add("text", { class: style, transform: `translate(${x} ${y}) rotate(${turn})` }, text);
  const rule = (y, style) => add("path", { class: style, d: `M${left} ${y}H${right}` });

  svg.replaceChildren();
  svg.classList.toggle("sparse", plot.x.length < width / 12);
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const score of ticks(low, high, 6)) {
    rule(toY(score), "grid");
    label(score, left - 8, toY(score), "end");
  }
  for (const x of ticks(first, last, Math.min(width / 90, last - first), plot.timed)) {
    label(plot.timed ? clock(x) : x.toLocaleString("en"), toX(x), bottom + 14);
  }
  label(plot.timed ? "Time (min:s)" : "Capture order", (left + right) / 2, height - 8);
  label("Score", 10, (top + bottom) / 2, "", -90);
  if (plot.scale) label(plot.scale, width - 10, (top + bottom) / 2, "", -90);
  for (const { start, end, name } of plot.segments) {
    const from = toX(start) + 1;
    const to = Math.max(toX(end) - 1, from + 1);
    add("path", { class: "segment", d: `M${from} ${top - SEGMENT_HEIGHT}H${to}V${top - 4}H${from}z` });
    const letters = Math.floor((to - from) / LETTER_WIDTH);
    if (letters >= 3) label(name.slice(0, letters), (from + to) / 2, top - SEGMENT_HEIGHT / 2 - 2);
  }

  const shapes = { gap: "", band: "", dots: "", line: "" };
  const reasons = [];
  for (const run of runs(columns(plot, toX), left, right)) {
    if (hasScore(run.columns[0])) {
      trace(run.columns, plot, toY, shapes);
    } else {
      const named = new Set(run.columns.flatMap((column) => column.gaps).filter(Boolean));
      if (!named.size) continue; // nothing was recorded there, as between two clips
      shapes.gap += `M${run.from} ${top}H${run.to}V${bottom}H${run.from}z`;
      if (run.to - run.from >= 12) reasons.push([[...named].join(" / "), (run.from + run.to) / 2]);
    }
  }
  for (const [style, d] of Object.entries(shapes)) add("path", { class: style, d });
  for (const [reason, x] of reasons) label(shortened(reason), x, top + 6, "end", -90);

  const edges = [low, ...plot.cuts, high].map(toY);
  plot.cuts.forEach((cut) => rule(toY(cut), "cut"));
  grades.forEach((grade, at) => label(grade, right + 8, (edges[at] + edges[at + 1]) / 2, "start"));
  plot.worst.forEach((index, rank) => {
    const at = plot.index.indexOf(index);
    const cx = toX(plot.x[at]);
    const cy = toY(plot.score[at]) - 14;
    add("circle", { class: "rank", cx, cy, r: 8 });
    label(rank + 1, cx, cy, "rank");
  });
  return toX;
}

// The frames by column of pixels: the positions of those with a score, and why the others have none.
function columns(plot, toX) {
  const found = [];
  const columnAt = (place) => {
    const x = Math.round(toX(place));
    if (found.at(-1)?.x !== x) found.push({ x, scored: [], gaps: [] });
    return found.at(-1);
  };
  plot.x.forEach((place, at) => {
    const pause = plot.breaks[plot.index[at]];
    // A break in the line has no frames, so it gets a column at either end, beside those of its neighbours.
    if (pause !== undefined) {
      const last = Math.round(toX(place)) - 1;
      const first = found.at(-1).x + 1;
      if (first <= last) found.push(...[first, last].map((x) => ({ x, scored: [], gaps: [pause] })));
    }
    if (plot.gap[at]) columnAt(place).gaps.push(plot.gap[at]);
    else columnAt(place).scored.push(at);
  });
  return found;
}

const shortened = (text) => (text.length > MAX_REASON_LETTERS ? `${text.slice(0, MAX_REASON_LETTERS)}…` : text);
const hasScore = (column) => column.scored.length > 0;

// Neighbouring columns that all have a score, or all lack one.
function runs(columns, left, right) {
  const found = [];
  columns.forEach((column, at) => {
    const before = columns[at - 1];
    if (!before || hasScore(before) !== hasScore(column)) {
      const from = before ? (before.x + column.x) / 2 : left;
      if (before) found.at(-1).to = from;
      found.push({ from, to: right, columns: [] });
    }
    found.at(-1).columns.push(column);
  });
  return found;
}

// Adds a run of scored columns to the paths in `shapes`.
// Where frames share a column, the line and the dots keep their extremes, and the band is their mean.
function trace(columns, plot, toY, shapes) {
  const line = [];
  const upper = [];
  const lower = [];
  const bandShifts = columns.length > 1 ? [0] : [-1.5, 1.5]; // a lone column's band needs a width
  for (const { x, scored } of columns) {
    const point = (score, shift = 0) => `${x + shift} ${toY(score).toFixed(1)}`;
    const extremes = (values) => {
      const sorted = scored.map((at) => values[at]).sort((a, b) => a - b);
      return [...new Set([sorted[0], sorted.at(-1)])];
    };
    const mean = (values) => scored.reduce((sum, at) => sum + values[at], 0) / scored.length;
    const score = mean(plot.score);
    const reach = mean(plot.uncertainty);
    line.push(...extremes(plot.smoothed).map((value) => point(value)));
    for (const value of extremes(plot.score)) shapes.dots += `M${point(value)}h0`;
    for (const shift of bandShifts) {
      upper.push(point(score + reach, shift));
      lower.push(point(score - reach, shift));
    }
  }
  shapes.line += `M${line.join("L")}h0`;
  shapes.band += `M${[...upper, ...lower.reverse()].join("L")}z`;
}

// Round values between `from` and `to`, about `most` of them at most.
function ticks(from, to, most, timed = false) {
  const least = (to - from) / most || 1;
  const decimal = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least)));
  const steps = timed ? [...CLOCK_STEPS, ...decimal] : decimal;
  const step = steps.find((candidate) => candidate >= least);
  const first = Math.ceil(from / step);
  const length = Math.min(Math.floor(to / step) - first + 1, MAX_TICKS);
  return Array.from({ length }, (_, at) => Number(((first + at) * step).toPrecision(12)));
}
