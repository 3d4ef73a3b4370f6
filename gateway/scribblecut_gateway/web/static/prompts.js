// Strokes and boxes. A prompt is never changed, so lists of them can be compared and kept for undo.

const distance = ([ax, ay], [bx, by]) => Math.hypot(ax - bx, ay - by);

// The points of a line, at most `step` apart.
function along(points, step) {
  return points.flatMap((to, n) => {
    const from = points[n - 1] ?? to;
    const count = Math.max(Math.ceil(distance(from, to) / step), 1);
    return Array.from({ length: count }, (_, k) => from.map((v, axis) => v + ((to[axis] - v) * (k + 1)) / count));
  });
}

// The service refuses a stroke that is wholly outside the image, and an empty box.
export function marksImage({ box, points }, { width, height }) {
  if (box) return box.x1 - box.x0 > 1 && box.y1 - box.y0 > 1;
  return along(points, 1).some(([x, y]) => x >= 0 && y >= 0 && x < width && y < height);
}

export function boxBetween([ax, ay], [bx, by], { width, height }) {
  const within = (value, limit) => Math.round(Math.min(Math.max(value, 0), limit));
  return {
    x0: within(Math.min(ax, bx), width),
    y0: within(Math.min(ay, by), height),
    x1: within(Math.max(ax, bx), width),
    y1: within(Math.max(ay, by), height),
  };
}

// A box replaces its own label's or, with a method that takes only one, any other.
const replaces = (later, box, method) => later.box && (!method.corrects || later.label === box.label);

export const inForce = (prompts, method) =>
  prompts.filter((p) => !p.box || p === prompts.findLast((q) => replaces(q, p, method)));

// With a box go those that it replaced.
const withoutBoxes = (prompts, boxes, method) =>
  prompts.filter((p) => !p.box || !boxes.some((box) => replaces(box, p, method)));

export function without(prompts, label, method) {
  const own = inForce(prompts, method).filter((p) => p.label === label);
  return withoutBoxes(prompts, own, method).filter((p) => p.label !== label);
}

// What is left where the eraser has been: parts of strokes, and boxes whose outlines it missed.
export function erase(prompts, eraser, picture, method) {
  const step = Math.max(eraser.diameter / 4, 1);
  // The eraser's points by square of a grid, so that a point is compared only with those around it.
  const side = prompts.reduce((widest, { diameter = 2 }) => Math.max(widest, diameter), 2) + eraser.diameter;
  const square = (x, y) => Math.floor(y / side) * 1e6 + Math.floor(x / side);
  const squares = Map.groupBy(along(eraser.points, step), (point) => square(...point));
  const near = ([x, y], width, reach = (eraser.diameter + width) / 2) =>
    [[-reach, -reach], [reach, -reach], [-reach, reach], [reach, reach]].some(([across, down]) =>
      squares.get(square(x + across, y + down))?.some((other) => distance([x, y], other) <= reach),
    );
  const outline = ({ x0, y0, x1, y1 }) => along([[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]], step);
  const touched = inForce(prompts, method).filter((p) => p.box && outline(p.box).some((point) => near(point, 2)));
  return withoutBoxes(prompts, touched, method).flatMap((prompt) => {
    if (prompt.box) return [prompt];
    const parts = [[]];
    for (const point of along(prompt.points, step)) {
      if (near(point, prompt.diameter)) parts.push([]);
      else parts.at(-1).push(point);
    }
    if (parts.length === 1) return [prompt];
    return parts.map((points) => ({ ...prompt, points })).filter((part) => marksImage(part, picture));
  });
}
