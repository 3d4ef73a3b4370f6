// An image file, as the service and the browser each hold it.

import { BACKGROUND } from "./service.js";

export class Picture {
  #service;
  #file;

  static async open(service, file, before) {
    const picture = Object.assign(new Picture(), await service.upload(file, before?.handle));
    picture.name = file.name;
    picture.#service = service;
    picture.#file = file;
    const { width, height } = picture;
    let bitmap = picture.browsersShow && (await createImageBitmap(file).catch(() => null));
    if (bitmap?.width !== width || bitmap?.height !== height) bitmap = await createImageBitmap(await picture.#asPng());
    picture.layer = Object.assign(document.createElement("canvas"), { width, height });
    picture.layer.getContext("2d").drawImage(bitmap, 0, 0);
    bitmap.close();
    return picture;
  }

  // Do some work with the handle, and upload the file again if that has expired.
  async using(work) {
    try {
      return await work(this.handle);
    } catch (error) {
      if (error.reason !== "NOT_FOUND") throw error;
      this.handle = (await this.#service.upload(this.#file)).handle;
      return work(this.handle);
    }
  }

  convert(labels, exports) {
    return this.using((handle) => this.#service.convert(handle, labels, exports));
  }

  // For a file that the browser cannot show, such as a TIFF: a cut-out of everything.
  #asPng() {
    const { width, height } = this;
    const samples = btoa(String.fromCharCode(BACKGROUND + 1));
    const everything = { width, height, channels: 1, sampleType: "SAMPLE_TYPE_UINT8", samples };
    return this.convert({ ...everything, runLengths: [width * height] }, { formats: ["cutout"] });
  }
}
