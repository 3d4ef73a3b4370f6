// Mouse, pen and touch. One pointer draws or pans; two fingers pan and zoom.

const MIDDLE = 1;
const RIGHT = 2;
const PEN_ERASER = 5;

// `tools` has `current()`, `begin(tool, point, secondary)`, `extend(point)`, `finish()`, `cancel()`
// and `hover(point)`. Points are in the image's pixels.
export function listen(stage, tools) {
  const { frame } = stage;
  const pointers = new Map();
  let drawing = null; // the event that began the stroke

  const spread = () => {
    const [[ax, ay], [bx, by] = [ax, ay]] = pointers.values();
    return { x: (ax + bx) / 2, y: (ay + by) / 2, span: Math.hypot(ax - bx, ay - by) || 1 };
  };

  frame.addEventListener("pointerdown", (event) => {
    if (drawing?.pointerType === "pen") return; // A palm.
    document.activeElement.blur();
    frame.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, stage.onFrame(event));
    const tool = { [MIDDLE]: "pan", [PEN_ERASER]: "eraser" }[event.button] ?? tools.current();
    drawing = pointers.size === 1 && tool !== "pan" ? event : null;
    if (drawing) tools.begin(tool, stage.onImage(event), event.button === RIGHT);
    else tools.cancel();
  });

  frame.addEventListener("pointermove", (event) => {
    tools.hover(event.pointerType === "touch" ? null : stage.onImage(event));
    if (!pointers.has(event.pointerId)) return;
    const before = spread();
    pointers.set(event.pointerId, stage.onFrame(event));
    if (drawing) return tools.extend(stage.onImage(event));
    const after = spread();
    stage.pan(after.x - before.x, after.y - before.y);
    if (pointers.size > 1) stage.zoom(after.span / before.span, after.x, after.y);
  });

  for (const [type, end] of [["pointerup", tools.finish], ["pointercancel", tools.cancel]]) {
    frame.addEventListener(type, (event) => {
      if (!pointers.delete(event.pointerId) || !drawing) return;
      drawing = null;
      end();
    });
  }

  frame.addEventListener("pointerleave", () => tools.hover(null));
  frame.addEventListener("contextmenu", (event) => event.preventDefault());
  const onWheel = (event) => {
    event.preventDefault();
    // A trackpad's pinch comes as small turns of the wheel, with Ctrl.
    const turn = Math.max(Math.min(event.deltaY * (event.ctrlKey ? 5 : 1), 120), -120);
    stage.zoom(2 ** (-turn / 400), ...stage.onFrame(event));
  };
  frame.addEventListener("wheel", onWheel, { passive: false });
}
