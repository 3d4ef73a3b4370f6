// The page's state, and its controls.

import { listen } from "./gestures.js";
import { Labels } from "./labels.js";
import { doubtLayer, labelLayer } from "./layers.js";
import { Picture } from "./picture.js";
import { boxBetween, erase, marksImage, without } from "./prompts.js";
import { BACKGROUND, Service } from "./service.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";

const $ = (id) => document.getElementById(id);
const main = document.querySelector("main");
const FORMAT_NAMES = {
  png: "PNG mask",
  coco: "COCO runs",
  "coco-polygons": "COCO polygons",
  yolo: "YOLO polygons",
  geojson: "GeoJSON",
  cutout: "Cut-out",
  overlay: "Overlay",
};

const service = new Service(() => {
  $("key-dialog").showModal();
  return new Promise((resolve) => ($("key-dialog").onclose = () => resolve($("key").value.trim())));
});
const options = await service.options().catch(report);
// The hues of the exported masks, but easier on the eye.
const colours = options.colours.map(([r, g, b]) =>
  [75 + 0.65 * r + 0.05 * b, 80 + 0.08 * r + 0.52 * g + 0.25 * b, 95 + 0.28 * g + 0.65 * b - 0.3 * Math.min(r, g)]
    .map((value) => Math.min(Math.round(value), 255)),
);
const state = { picture: null, prompts: [], past: [], future: [], tool: "brush", panning: false };
const shown = { result: null, labels: null, doubt: null, draft: null, hover: null, askedAt: 0 };

const labels = new Labels(colours, (id) => change(without(state.prompts, id, method())));
const method = () => options.methods[$("method").selectedIndex];
const tool = () => (state.panning ? "pan" : state.tool);
// The slider is for an image of up to 1,000 pixels a side, and grows with a larger one.
const diameter = () => 1 + 2 * Math.round((($("size").value - 1) / 2) * Math.min(Math.max(longestSide() / 1000, 1), 16));
const longestSide = () => Math.max(state.picture?.width ?? 0, state.picture?.height ?? 0);

const stage = new Stage($("stage"), () => ({
  picture: state.picture,
  method: method(),
  layers: [$("show-overlay").checked && shown.labels, $("show-doubt").checked && shown.doubt].filter(Boolean),
  prompts: $("show-prompts").checked ? state.prompts : [],
  colours,
  draft: shown.draft,
  ring: shown.hover && ["brush", "eraser"].includes(tool()) && { at: shown.hover, diameter: diameter() },
}));

const session = new Session(service, {
  busy(yes) {
    main.ariaBusy = yes;
    refresh();
  },
  answered: show,
  failed(error) {
    show(null);
    report(error);
  },
});

function report(error) {
  $("problem").textContent = error ? error.message.replace(/^./, (first) => first.toUpperCase()) : "";
  $("problem").hidden = !error;
}

function show(result) {
  shown.result = result;
  shown.labels = result && labelLayer(result.labels, colours);
  shown.doubt = result?.confidence && doubtLayer(result.confidence);
  stage.redraw();
  if (!result) return void ($("status").textContent = "");
  const { duration } = performance.measure("answer", { start: shown.askedAt });
  const { method, device, timings } = result.diagnostics;
  const word = (name) => name.replace(/^[A-Z]+_/, "").toLowerCase().replaceAll("_", "-");
  const solving = timings.reduce((sum, { stage, seconds = 0 }) => sum + (stage === "queue" ? 0 : seconds), 0);
  $("status").textContent =
    `${Math.round(duration)} ms · ${word(method)} took ${Math.round(1000 * solving)} ms ` +
    `on the ${word(device).toUpperCase()}`;
}

function refresh() {
  for (const button of document.querySelectorAll("nav [data-tool]")) button.ariaPressed = button.dataset.tool === tool();
  $("stage").dataset.tool = tool();
  $("undo").disabled = !state.past.length;
  $("redo").disabled = !state.future.length;
  $("hint").hidden = state.prompts.length > 0;
  $("clear").disabled = !state.prompts.length;
  $("download").disabled = !shown.result || main.ariaBusy === "true";
  $("show-doubt").disabled = !method().confidence;
  $("size-shown").textContent = `${diameter()} px`;
}

function solve() {
  if (!state.picture) return;
  shown.askedAt = performance.now();
  const confidence = $("show-doubt").checked && method().confidence;
  session.follow({ picture: state.picture, method: method(), confidence, prompts: state.prompts });
  report(null);
  refresh();
}

function change(prompts) {
  if (prompts.length === state.prompts.length && prompts.every((p, n) => p === state.prompts[n])) return;
  state.past.push(state.prompts);
  Object.assign(state, { prompts, future: [] });
  solve();
}

function travel(from, to) {
  if (!from.length) return;
  to.push(state.prompts);
  state.prompts = from.pop();
  for (const { label } of state.prompts) if (!labels.has(label)) labels.add(label);
  stage.redraw();
  solve();
}

let opening = Promise.resolve();
function open(file) {
  const load = async () => {
    main.ariaBusy = true;
    const picture = await Picture.open(service, file, state.picture).finally(() => (main.ariaBusy = false));
    Object.assign(state, { picture, prompts: [], past: [], future: [] });
    $("file-name").textContent = `${picture.name} · ${picture.width} × ${picture.height}`;
    shown.draft = null;
    stage.fit();
    show(null);
    solve();
  };
  if (file) opening = opening.then(load).catch(report);
}

async function download() {
  const format = $("format").value;
  const exports = { formats: [format], labelNames: labels.names(), imageName: state.picture.name };
  const link = document.createElement("a");
  link.download = `${state.picture.name.replace(/\.[^.]*$/, "")}-${format === "png" ? "mask" : format}${options.formats[format]}`;
  link.href = URL.createObjectURL(await state.picture.convert(shown.result.labels, exports));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function setDraft(draft) {
  shown.draft = draft;
  stage.redraw();
}

listen(stage, {
  current: tool,
  begin(tool, point, secondary) {
    if (!state.picture) return;
    const label = secondary ? BACKGROUND : labels.chosen;
    if (tool !== "box") setDraft({ label, diameter: diameter(), points: [point], erases: tool === "eraser" });
    else if (label === BACKGROUND) report(new Error("a box goes around an object; choose another label"));
    else setDraft({ label, corner: point, box: boxBetween(point, point, state.picture) });
  },
  extend(point) {
    if (shown.draft?.box) shown.draft.box = boxBetween(shown.draft.corner, point, state.picture);
    else shown.draft?.points.push(point);
    stage.redraw();
  },
  finish() {
    const { draft } = shown;
    shown.draft = null;
    if (draft?.erases) change(erase(state.prompts, draft, state.picture, method()));
    else if (draft && marksImage(draft, state.picture)) return change([...state.prompts, draft]);
    stage.redraw();
  },
  cancel: () => setDraft(null),
  hover(point) {
    shown.hover = point;
    stage.redraw();
  },
});

function restyle(changes = {}) {
  Object.assign(state, changes);
  refresh();
  stage.redraw();
}

for (const { name } of options.methods) $("method").add(new Option(name, name, false, name === options.method));
for (const name in options.formats) $("format").add(new Option(FORMAT_NAMES[name] ?? name, name));
for (const button of document.querySelectorAll("nav [data-tool]")) button.onclick = () => restyle({ tool: button.dataset.tool });
$("size").value = 5;
$("size").oninput = $("show-overlay").onchange = $("show-prompts").onchange = () => restyle();
$("method").onchange = $("show-doubt").onchange = solve;
$("undo").onclick = () => travel(state.past, state.future);
$("redo").onclick = () => travel(state.future, state.past);
$("clear").onclick = () => change([]);
$("zoom-in").onclick = () => stage.zoom(1.5);
$("zoom-out").onclick = () => stage.zoom(1 / 1.5);
$("fit").onclick = () => stage.fit();
$("add-label").onclick = () => labels.add();
$("download").onclick = () => download().catch(report);
$("open").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = "";
};

const press = (id) => () => $(id).click();
const resize = (steps) => () => restyle(void $("size").stepUp(steps));
const KEYS = {
  b: () => restyle({ tool: "brush" }),
  r: () => restyle({ tool: "box" }),
  e: () => restyle({ tool: "eraser" }),
  h: () => restyle({ tool: "pan" }),
  " ": () => restyle({ panning: true }),
  escape: () => setDraft(null),
  "[": resize(-1),
  "]": resize(1),
  "+": press("zoom-in"),
  "=": press("zoom-in"),
  "-": press("zoom-out"),
  0: press("fit"),
  n: press("add-label"),
  v: press("show-overlay"),
  s: press("show-prompts"),
  u: press("show-doubt"),
  o: press("open"),
  d: press("download"),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6, 7, 8, 9].map((id) => [id, () => labels.choose(id)])),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isTyping = event.target.matches("#labels input, #key");
  const presses = key === " " && event.target.matches(":focus-visible:is(button, input, select)");
  if (isTyping || presses) return;
  const history = { z: press(event.shiftKey ? "redo" : "undo"), y: press("redo") };
  // With Alt too, Ctrl is how some keyboards type brackets.
  const action = (event.metaKey || (event.ctrlKey && !event.altKey) ? history : KEYS)[key];
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("keyup", ({ key }) => key === " " && restyle({ panning: false }));
addEventListener("blur", () => restyle({ panning: false }));
addEventListener("paste", (event) => open(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    main.classList.toggle("dropping", type === "dragover");
    if (type === "drop") open(event.dataTransfer.files[0]);
  });
}
addEventListener("pagehide", () => session.end());

refresh();
open(new File([await (await fetch("static/sample.jpg")).blob()], "coffee.jpg"));
