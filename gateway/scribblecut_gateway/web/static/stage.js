// The canvas: what is shown on it, and at what zoom.

import { standing } from "./prompts.js";

const MARGIN = 48;
const MOST_ZOOM = 40;

export class Stage {
  scale = 1;
  left = 0;
  top = 0;
  #fitted = true;
  #requested = false;

  // `scene()` gives the picture, layers, prompts, colours, any draft, and the brush's ring.
  constructor(canvas, scene) {
    this.canvas = canvas;
    this.scene = scene;
    new ResizeObserver(() => {
      canvas.width = canvas.clientWidth * devicePixelRatio;
      canvas.height = canvas.clientHeight * devicePixelRatio;
      if (this.#fitted) this.fit();
      this.draw();
    }).observe(canvas);
  }

  fit() {
    const { picture } = this.scene();
    if (!picture) return;
    const { clientWidth, clientHeight } = this.canvas;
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

  // About a point of the canvas, by default its middle.
  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const { picture } = this.scene();
    if (!picture) return;
    const least = 100 / Math.max(picture.width, picture.height);
    const change = Math.min(Math.max(this.scale * factor, least), MOST_ZOOM) / this.scale;
    this.scale *= change;
    this.pan((x - this.left) * (1 - change), (y - this.top) * (1 - change));
  }

  onCanvas({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  onImage(event) {
    const [x, y] = this.onCanvas(event);
    return [(x - this.left) / this.scale, (y - this.top) / this.scale];
  }

  redraw() {
    if (this.#requested) return;
    this.#requested = true;
    requestAnimationFrame(() => {
      this.#requested = false;
      this.draw();
    });
  }

  draw() {
    const { picture, layers, prompts, colours, draft, ring } = this.scene();
    const pen = this.canvas.getContext("2d");
    pen.reset();
    if (!picture) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.transform(this.scale, 0, 0, this.scale, this.left, this.top);
    pen.imageSmoothingEnabled = this.scale < 4;
    pen.fillStyle = "#fff"; // The service lays a transparent image on white too.
    pen.fillRect(0, 0, picture.width, picture.height);
    for (const layer of [picture.bitmap, ...layers]) pen.drawImage(layer, 0, 0, picture.width, picture.height);
    pen.lineCap = pen.lineJoin = "round";
    for (const prompt of standing(draft ? [...prompts, draft] : prompts)) {
      this.#trace(pen, prompt, prompt.erases ? "#fff8" : `rgb(${colours[prompt.label]})`);
    }
    if (ring) {
      pen.beginPath();
      pen.arc(...ring.at, ring.diameter / 2, 0, 2 * Math.PI);
      this.#stroke(pen, "#fff", 1 / this.scale);
    }
  }

  #trace(pen, { box, points, diameter }, colour) {
    pen.beginPath();
    if (box) pen.rect(box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0);
    else for (const [x, y] of [[points[0][0] + 0.01, points[0][1]], ...points]) pen.lineTo(x, y);
    this.#stroke(pen, colour, box ? 2 / this.scale : diameter);
  }

  // With a dark rim, to show on any image.
  #stroke(pen, colour, width) {
    Object.assign(pen, { strokeStyle: "#0007", lineWidth: width + 2 / this.scale }).stroke();
    Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
  }
}
