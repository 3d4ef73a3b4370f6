// node segment.js ADDRESS IMAGE X0 Y0 X1 Y1 MASK.png: the object in a box, from proto/ alone.

import { readFileSync, writeFileSync } from "node:fs";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const [address, image, x0, y0, x1, y1, output] = process.argv.slice(2);
const includeDirs = [`${import.meta.dirname}/../../proto`];
const contract = loadSync("scribblecut/v1/segmentation.proto", { includeDirs, enums: String });
const { SegmentationService } = grpc.loadPackageDefinition(contract).scribblecut.v1;
const client = new SegmentationService(address, grpc.credentials.createInsecure(), {
  "grpc.max_receive_message_length": -1,
});

const headers = new grpc.Metadata();
const key = process.env.SCRIBBLECUT_API_KEY;
if (key) headers.set("authorization", `Bearer ${key}`);

const request = {
  image: { encoded: readFileSync(image) },
  prompts: { box: { x0: Number(x0), y0: Number(y0), x1: Number(x1), y1: Number(y1) } },
  exports: { formats: ["png"] },
};
client.segment(request, headers, (error, response) => {
  if (error) throw error;
  const { width, height, samples } = response.labels; // a byte for each pixel, row by row
  console.log(`${samples.filter((label) => label === 2).length} of ${width * height} pixels`);
  writeFileSync(output, response.files[0].data);
});
