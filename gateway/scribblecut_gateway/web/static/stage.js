// The image with its layers and prompts, and its zoom. The browser repaints only what changes.

import { inForce } from "./prompts.js";

const MARGIN = 48;
const MOST_ZOOM = 40;

function outline({ box, points }) {
  if (box) return `M${box.x0} ${box.y0}H${box.x1}V${box.y1}H${box.x0}Z`;
  return `M${points[0]}L${points.join(" ")}`;
}

export class Stage {
  scale = 1;
  left = 0;
  top = 0;
  #fitted = true;
  #paths = new Map();

  // `scene()` gives the picture, method, layers, prompts, colours, any draft, and the brush's ring.
  constructor(frame, scene) {
    this.frame = frame;
    this.sheet = frame.firstElementChild;
    this.scene = scene;
    new ResizeObserver(() => this.#fitted && this.fit()).observe(frame);
  }

  fit() {
    const { picture } = this.scene();
    if (!picture) return;
    const { clientWidth, clientHeight } = this.frame;
    const margin = Math.min(MARGIN, clientWidth / 30);
    this.scale = Math.min((clientWidth - 2 * margin) / picture.width, (clientHeight - 2 * margin) / picture.height);
    this.left = (clientWidth - this.scale * picture.width) / 2;
    this.top = (clientHeight - this.scale * picture.height) / 2;
    this.#fitted = true;
    this.redraw();
  }

  pan(across, down) {
    this.left += across;
    this.top += down;
    this.#fitted = false;
    this.redraw();
  }

  // About a point of the frame, by default its middle.
  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const { picture } = this.scene();
    if (!picture) return;
    const least = 100 / Math.max(picture.width, picture.height);
    const change = Math.min(Math.max(this.scale * factor, least), MOST_ZOOM) / this.scale;
    this.scale *= change;
    this.pan((x - this.left) * (1 - change), (y - this.top) * (1 - change));
  }

  onFrame({ clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  onImage(event) {
    const [x, y] = this.onFrame(event);
    return [(x - this.left) / this.scale, (y - this.top) / this.scale];
  }

  redraw() {
    const { picture, method, layers, prompts, colours, draft, ring } = this.scene();
    if (!picture) return;
    const { sheet, scale } = this;
    sheet.style.cssText = `left: ${this.left}px; top: ${this.top}px; width: ${scale * picture.width}px;
      height: ${scale * picture.height}px; image-rendering: ${scale < 4 ? "auto" : "pixelated"}; --pixel: ${1 / scale}px`;
    const [stack, marks] = sheet.children;
    const wanted = [picture.layer, ...layers];
    for (const layer of [...stack.children]) if (!wanted.includes(layer)) layer.remove();
    wanted.forEach((layer, n) => stack.children[n] !== layer && stack.insertBefore(layer, stack.children[n] ?? null));

    const viewBox = `0 0 ${picture.width} ${picture.height}`;
    if (marks.getAttribute("viewBox") !== viewBox) marks.setAttribute("viewBox", viewBox);
    const [group, circle] = marks.children;
    this.#trace(group, inForce(draft ? [...prompts, draft] : prompts, method), draft, colours);
    const [x, y] = ring ? ring.at : [0, 0];
    circle.style.cssText = `cx: ${x}px; cy: ${y}px; r: ${ring ? ring.diameter / 2 : 0}px`;
  }

  #trace(group, prompts, draft, colours) {
    for (const [prompt, path] of this.#paths) {
      if (!prompts.includes(prompt) && this.#paths.delete(prompt)) path.remove();
    }
    prompts.forEach((prompt, n) => {
      if (this.#paths.has(prompt) && prompt !== draft) return;
      const path = this.#paths.get(prompt) ?? document.createElementNS(group.namespaceURI, "path");
      path.setAttribute("d", outline(prompt));
      path.style.stroke = prompt.erases ? "#fff8" : `rgb(${colours[prompt.label]})`;
      path.style.strokeWidth = prompt.box ? "calc(2 * var(--pixel))" : prompt.diameter;
      if (!path.isConnected) group.insertBefore(path, group.children[n] ?? null);
      this.#paths.set(prompt, path);
    });
  }
}
