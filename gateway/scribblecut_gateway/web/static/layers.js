// An answer's rasters, as pictures to lay over the image.

import { BACKGROUND } from "./service.js";

const MOST_SIDE = 4096; // A larger overlay is sampled. The export is always exact.
const TINT = 80;
const DIMMING = 150;
const DOUBTFUL = 0.9;

function samplesOf({ samples, runLengths, width, height }) {
  const text = atob(samples);
  const flat = new Uint8Array(width * height);
  for (let n = 0, at = 0; n < text.length; n++) {
    flat.fill(text.charCodeAt(n), at, (at += runLengths?.[n] ?? 1));
  }
  return flat;
}

// `colourAt(x, y)` gives RGBA as one little-endian number.
function layer(width, height, colourAt) {
  const pixels = new ImageData(width, height);
  const words = new Uint32Array(pixels.data.buffer);
  for (let y = 0, at = 0; y < height; y++) for (let x = 0; x < width; x++) words[at++] = colourAt(x, y);
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

const pack = ([r, g, b], alpha) => r | (g << 8) | (b << 16) | (alpha << 24);

// Each object is tinted and outlined, and the background is dimmed.
export function labelLayer(raster, colours) {
  const { width, height } = raster;
  const labels = samplesOf(raster);
  const step = Math.ceil(Math.max(width, height) / MOST_SIDE);
  const rim = Math.ceil(Math.max(width, height) / 1000);
  const inner = Int32Array.from(colours, (colour) => pack(colour, TINT));
  const outer = Int32Array.from(colours, (colour) => pack(colour, 255));
  inner[BACKGROUND] = outer[BACKGROUND] = pack([8, 9, 14], DIMMING);
  return layer(Math.ceil(width / step), Math.ceil(height / step), (column, row) => {
    const x = column * step;
    const y = row * step;
    const at = y * width + x;
    const label = labels[at];
    const edge =
      (x >= rim && labels[at - rim] !== label) ||
      (x + rim < width && labels[at + rim] !== label) ||
      (y >= rim && labels[at - rim * width] !== label) ||
      (y + rim < height && labels[at + rim * width] !== label);
    return edge ? outer[label] : inner[label];
  });
}

// White, and the more opaque the less sure the label is.
export function doubtLayer(raster) {
  const confidence = samplesOf(raster);
  return layer(raster.width, raster.height, (x, y) => {
    const doubt = (DOUBTFUL - confidence[y * raster.width + x] / 255) / (DOUBTFUL - 0.5);
    return pack([255, 255, 255], Math.min(Math.max(doubt, 0), 1) * 210);
  });
}
