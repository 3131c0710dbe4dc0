"use strict";
const report = JSON.parse(document.getElementById("report").textContent);

/** Children that are strings become text, never markup. */
function element(tag, children = []) {
  const made = document.createElement(tag);
  children.forEach((child) => made.append(child));
  return made;
}

const row = (cells, tag = "td") => element("tr", cells.map((cell) => element(tag, [cell])));
const table = (heads, rows) => element("div", [element("table", [row(heads, "th"), ...rows])]);
const count = (number) => number.toLocaleString("en");
const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

function scaled(value, units, digits = 3) {
  const step = Math.min(units.length - 1, Math.max(0, Math.floor(Math.log10(value) / 3)));
  return `${Number((value / 1000 ** step).toPrecision(digits))} ${units[step]}`;
}
const time = (nanos, digits) => scaled(nanos, ["ns", "µs", "ms", "s"], digits);

// ---- A kernel's source

/** A longer file is shown only around its lines with figures. */
const WHOLE_FILE = 40;
const CONTEXT = 3;

function sourceRow(number, text, line, hottest) {
  if (!line) return row(["", "", "", "", "", number, text]);
  const accesses = [["gather", line.gathers], ["scatter", line.scatters]].filter(([, times]) => times > 0);
  const made = row([
    percent(line.share, 1),
    count(line.runs),
    line.lanes ? percent(line.active_lanes / line.lanes) : "",
    line.first_arrival_ns === null ? "" : time(line.first_arrival_ns),
    accesses.map(([kind]) => kind).join(", "),
    number,
    text,
  ]);
  made.title = accesses.map(([kind, times]) => `${count(times)} ${kind}s`).join(", ");
  made.style.background = `rgb(249 90 22 / ${0.6 * (line.share / hottest) ** 0.7})`;
  return made;
}

function sourceTable(file, lines, hottest) {
  const text = file.text.trimEnd().split("\n");
  const figures = new Map(lines.map((line) => [line.line, line]));
  const shown = new Set(figures.keys());
  const reach = text.length <= WHOLE_FILE ? WHOLE_FILE : CONTEXT;
  for (const { line } of lines) {
    for (let near = Math.max(1, line - reach); near <= Math.min(text.length, line + reach); near++) shown.add(near);
  }
  const rows = [...shown].sort((a, b) => a - b).flatMap((number, index) => {
    const gap = index > 0 && !shown.has(number - 1) ? [sourceRow("⋮", "")] : [];
    return [...gap, sourceRow(number, text[number - 1] ?? "", figures.get(number), hottest)];
  });
  return table(["time", "runs", "lanes", "first at", "access", "line", file.path], rows);
}

function showKernel(kernel) {
  kernelRows.forEach((made, index) => made.classList.toggle("chosen", report.kernels[index] === kernel));
  const notes = kernel.variants.map(({ made_for, layout, share }) =>
    `For ${made_for}: ${layout}${share === null ? "" : ` (${percent(share)} of the time)`}`);
  if (kernel.unfinished) notes.push("A launch was cut short. It is not in the times, and makes the counts approximate.");
  if (!kernel.has_source) notes.push("The kernel comes from a binary with no source, so there are no figures for lines.");
  const hottest = kernel.lines.reduce((most, line) => Math.max(most, line.share), 1e-9);
  const sources = [...new Set(kernel.lines.map((line) => line.file))].map((file) =>
    sourceTable(report.files[file], kernel.lines.filter((line) => line.file === file), hottest));
  document.getElementById("kernel").replaceChildren(
    element("h2", [kernel.label]), ...notes.map((note) => element("p", [note])), ...sources);
}

// ---- The tables

const kernelRows = report.kernels.map((kernel) => {
  const name = element("button", [kernel.label]);
  name.onclick = () => showKernel(kernel);
  return row([name, count(kernel.launches), time(kernel.total_ns), time(kernel.mean_ns), time(kernel.build_ns)]);
});
const transferRows = report.transfers.map((it) => row([
  it.name, count(it.count), time(it.total_ns), scaled(it.bytes, ["B", "kB", "MB", "GB", "TB"]),
  (it.bytes / Math.max(1, it.total_ns)).toFixed(1),
]));
const ending = report.signal === null ? `with status ${report.exit_code}` : `by signal ${report.signal}`;
document.querySelector("h1").textContent = document.title = `cruller profile: ${report.command.join(" ")}`;
document.getElementById("summary").textContent =
  `Ended ${ending} after ${time(report.wall_ns)}. Builds took ${time(report.build_ns)}.`;
document.getElementById("tables").append(
  kernelRows.length ? table(["kernel", "launches", "total", "mean", "build"], kernelRows) : "No kernel was launched.",
  transferRows.length ? table(["transfer", "count", "total", "size", "GB/s"], transferRows) : "");
if (report.kernels.length) showKernel(report.kernels[0]);

// ---- The timeline

const { tracks, spans, omitted } = report.timeline;
const canvas = document.getElementById("timeline");
const [LEFT, TOP] = [190, 20];
const ROW = Math.max(1, Math.min(24, Math.floor(4000 / tracks.length)));
const whole = {
  start: spans[0]?.start_ns ?? 0,
  end: spans.reduce((end, span) => Math.max(end, span.start_ns + span.duration_ns), 1),
};
const view = { ...whole };
const kernelColours = new Map(report.kernels.map((kernel, index) => [kernel.label, `hsl(${18 + 137 * index} 70% 42%)`]));
const colourOf = (span) => ({ build: "#8b8b94", transfer: "#2f6fde" })[span.kind] ?? kernelColours.get(span.name);
const nanosPerPixel = () => (view.end - view.start) / (canvas.clientWidth - LEFT);
const xOf = (nanos) => LEFT + (nanos - view.start) / nanosPerPixel();
const timeAt = (x) => view.start + (x - LEFT) * nanosPerPixel();

function draw() {
  const [width, height, nanos] = [canvas.clientWidth, TOP + ROW * tracks.length, nanosPerPixel()];
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const ink = getComputedStyle(canvas).color;
  pen.scale(devicePixelRatio, devicePixelRatio);
  [pen.font, pen.textBaseline, pen.fillStyle] = ["12px system-ui, sans-serif", "middle", ink];
  tracks.forEach((track, index) =>
    pen.fillText(`${track.process_name} ${track.process}: ${track.name}`, 0, TOP + ROW * (index + 0.5), LEFT - 8));

  const decade = 10 ** Math.floor(Math.log10(100 * nanos));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= 100 * nanos);
  for (let tick = Math.ceil(view.start / step) * step; tick < view.end; tick += step) {
    pen.fillStyle = "#8884";
    pen.fillRect(xOf(tick), 0, 1, height);
    pen.fillStyle = ink;
    pen.fillText(time(tick, 11), xOf(tick) + 4, TOP / 2);
  }

  // Many spans may fall on one pixel, which is painted once.
  const painted = tracks.map(() => LEFT - 1);
  for (const span of spans) {
    const start = LEFT + (span.start_ns - view.start) / nanos;
    const [left, right] = [Math.max(LEFT, start), Math.min(width, start + span.duration_ns / nanos)];
    if (right < left || right < painted[span.track] + 1) continue;
    painted[span.track] = right;
    pen.fillStyle = colourOf(span);
    pen.fillRect(left, TOP + ROW * span.track + 0.08 * ROW, Math.max(1, right - left - 0.5), 0.84 * ROW);
    if (right - left > 30 && pen.measureText(span.name).width < right - left - 8) {
      pen.fillStyle = "white";
      pen.fillText(span.name, left + 4, TOP + ROW * (span.track + 0.5));
    }
  }
}

function show(start, length) {
  length = Math.min(Math.max(length, 100), whole.end - whole.start);
  view.start = Math.min(Math.max(start, whole.start), whole.end - length);
  view.end = view.start + length;
  draw();
}

function spanAt(event) {
  const [track, at, slack] = [Math.floor((event.offsetY - TOP) / ROW), timeAt(event.offsetX), 2 * nanosPerPixel()];
  const near = (by) => (span) =>
    span.track === track && span.start_ns - by <= at && at <= span.start_ns + span.duration_ns + by;
  return spans.find(near(0)) ?? spans.find(near(slack));
}

function describe(span) {
  const gap = omitted ? ` ${count(omitted)} spans from the middle of the run are left out; the tables count them.` : "";
  document.getElementById("caption").textContent = span
    ? `${span.name}: ${time(span.duration_ns)}${span.finished ? "" : ", cut short"}, from ${time(span.start_ns, 7)}`
    : `Scroll to zoom, drag to move, and click a kernel for its source.${gap}`;
}

canvas.onwheel = (event) => {
  event.preventDefault();
  const [at, factor] = [timeAt(event.offsetX), 1.25 ** Math.sign(event.deltaY)];
  show(at - (at - view.start) * factor, (view.end - view.start) * factor);
};
canvas.onpointermove = (event) => {
  if (event.buttons) show(view.start - event.movementX * nanosPerPixel(), view.end - view.start);
  else describe(spanAt(event));
};
canvas.onpointerleave = () => describe();
canvas.onclick = (event) => {
  const span = spanAt(event);
  if (span?.kind === "kernel") showKernel(report.kernels.find((kernel) => kernel.label === span.name));
};
onresize = draw;
describe();
draw();
