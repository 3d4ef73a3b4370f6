// Mouse, pen and touch. One pointer draws or pans; two fingers pan and zoom.

const MIDDLE = 1;
const RIGHT = 2;
const PEN_ERASER = 5;

// `tools` has `current()`, `begin(tool, point, secondary)`, `extend(point)`, `finish()`, `cancel()`
// and `hover(point)`. Points are in the image's pixels.
export function listen(stage, tools) {
  const { canvas } = stage;
  const pointers = new Map();
  let drawing = null; // the event that began the stroke

  const spread = () => {
    const [[ax, ay], [bx, by] = [ax, ay]] = pointers.values();
    return { x: (ax + bx) / 2, y: (ay + by) / 2, span: Math.hypot(ax - bx, ay - by) || 1 };
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (drawing?.pointerType === "pen") return; // A palm.
    document.activeElement.blur();
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, stage.onCanvas(event));
    const tool = { [MIDDLE]: "pan", [PEN_ERASER]: "eraser" }[event.button] ?? tools.current();
    drawing = pointers.size === 1 && tool !== "pan" ? event : null;
    if (drawing) tools.begin(tool, stage.onImage(event), event.button === RIGHT);
    else tools.cancel();
  });

  canvas.addEventListener("pointermove", (event) => {
    tools.hover(event.pointerType === "touch" ? null : stage.onImage(event));
    if (!pointers.has(event.pointerId)) return;
    const before = spread();
    pointers.set(event.pointerId, stage.onCanvas(event));
    if (drawing) return tools.extend(stage.onImage(event));
    const after = spread();
    stage.pan(after.x - before.x, after.y - before.y);
    if (pointers.size > 1) stage.zoom(after.span / before.span, after.x, after.y);
  });

  for (const [type, end] of [["pointerup", tools.finish], ["pointercancel", tools.cancel]]) {
    canvas.addEventListener(type, (event) => {
      if (!pointers.delete(event.pointerId) || !drawing) return;
      drawing = null;
      end();
    });
  }

  canvas.addEventListener("pointerleave", () => tools.hover(null));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  const onWheel = (event) => {
    event.preventDefault();
    // A trackpad's pinch comes as small turns of the wheel, with Ctrl.
    const turn = Math.max(Math.min(event.deltaY * (event.ctrlKey ? 5 : 1), 120), -120);
    stage.zoom(2 ** (-turn / 400), ...stage.onCanvas(event));
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}
