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

// A box replaces any earlier one.
export const inForce = (prompts) => prompts.filter((p) => !p.box || p === prompts.findLast((q) => q.box));

// If the label has the box, those that it replaced go too.
export const without = (prompts, label) =>
  (prompts.findLast((p) => p.box)?.label === label ? inForce(prompts) : prompts).filter((p) => p.label !== label);

// What is left where the eraser has been: parts of strokes, and a box whose outline it missed.
export function erase(prompts, eraser, picture) {
  const step = Math.max(eraser.diameter / 4, 1);
  // The eraser's points by square of a grid, so that a point is compared only with those around it.
  const side = prompts.reduce((widest, { diameter = 2 }) => Math.max(widest, diameter), 2) + eraser.diameter;
  const square = (x, y) => Math.floor(y / side) * 1e6 + Math.floor(x / side);
  const squares = Map.groupBy(along(eraser.points, step), (point) => square(...point));
  const near = ([x, y], width, reach = (eraser.diameter + width) / 2) =>
    [[-reach, -reach], [reach, -reach], [-reach, reach], [reach, reach]].some(([across, down]) =>
      squares.get(square(x + across, y + down))?.some((other) => distance([x, y], other) <= reach),
    );
  const box = prompts.findLast((prompt) => prompt.box)?.box;
  const outline = box && [[box.x0, box.y0], [box.x1, box.y0], [box.x1, box.y1], [box.x0, box.y1], [box.x0, box.y0]];
  const boxGoes = box && along(outline, step).some((point) => near(point, 2));
  return prompts.flatMap((prompt) => {
    if (prompt.box) return boxGoes ? [] : [prompt];
    const parts = [[]];
    for (const point of along(prompt.points, step)) {
      if (near(point, prompt.diameter)) parts.push([]);
      else parts.at(-1).push(point);
    }
    if (parts.length === 1) return [prompt];
    return parts.map((points) => ({ ...prompt, points })).filter((part) => marksImage(part, picture));
  });
}
