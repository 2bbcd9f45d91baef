/** The worker that decodes DICOM pixel data and applies the contrast filter. */

import { expose, transfer } from "comlink";
import decodeHTJ2K, { initialize } from "cornerstone-decoders/decodeHTJ2K.js";
import { parseDicom, readEncapsulatedPixelDataFromFragments } from "dicom-parser";
import { enhanceContrast } from "./enhance";
import { buildPyramid, getBuffers, type ImagePyramid, type IntensityWindow } from "./pyramid";

const decoderReady = initialize();

const workerApi = {
  async decodeDicom(file: ArrayBuffer): Promise<ImagePyramid> {
    const dicom = parseDicom(new Uint8Array(file));
    const pixelDataElement = dicom.elements.x7fe00010;
    const frame = readEncapsulatedPixelDataFromFragments(
      dicom,
      pixelDataElement,
      0,
      pixelDataElement.fragments?.length,
    );
    await decoderReady;
    const { pixelData, rows, columns } = await decodeHTJ2K(frame, {});
    const pixels = pixelData instanceof Uint16Array ? pixelData : new Uint16Array(pixelData);
    const pyramid = buildPyramid({ pixels, rows, columns, step: [1, 1] });
    return transfer(pyramid, getBuffers(pyramid));
  },

  enhanceContrast(original: ImagePyramid, window: IntensityWindow): ImagePyramid {
    const pyramid = enhanceContrast(original, window);
    return transfer(pyramid, getBuffers(pyramid));
  },
};

export type ImageWorkerApi = typeof workerApi;
expose(workerApi);
