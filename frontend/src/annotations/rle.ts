/** Conversion between `Runs` and COCO's compressed run-length encoding. Masks are never resampled. */

import type { Rle } from "../api/schema";
import type { Size } from "../geometry/points";
import { appendRun, type Runs } from "../geometry/runs";

const decodedRuns = new WeakMap<Rle, Runs>();

/** Return the runs of `rle`. The result is cached for each `Rle` object. */
export function decodeRle(rle: Rle): Runs {
  const runs = decodedRuns.get(rle) ?? decodeCounts(rle.counts);
  decodedRuns.set(rle, runs);
  return runs;
}

// COCO encodes each run length in 5-bit groups. From the fourth on, `lengths[i] - lengths[i - 2]` is stored.
function decodeCounts(text: string): Runs {
  const lengths: number[] = [];
  for (let position = 0; position < text.length;) {
    let value = 0;
    let multiplier = 1;
    let code = 32;
    for (; code & 32; multiplier *= 32) {
      code = text.charCodeAt(position++) - 48;
      value += (code & 31) * multiplier;
    }
    if (code & 16) value -= multiplier;
    lengths.push(lengths.length > 2 ? value + lengths[lengths.length - 2] : value);
  }
  const offsets: number[] = [];
  for (let index = 0, offset = 0; index + 1 < lengths.length; index += 2) {
    offset += lengths[index];
    appendRun(offsets, offset, offset + lengths[index + 1]);
    offset += lengths[index + 1];
  }
  return Int32Array.from(offsets);
}

/**
 * Return `runs` as an `Rle`. Its `counts` is encoded lazily, because it is rarely read during a brush stroke.
 */
export function encodeRle(runs: Runs, size: Size): Rle {
  let counts: string | undefined;
  const rle: Rle = {
    size: [size.rows, size.columns],
    get counts() {
      counts ??= encodeCounts(runs, size);
      return counts;
    },
  };
  decodedRuns.set(rle, runs);
  return rle;
}

function encodeCounts(runs: Runs, { rows, columns }: Size): string {
  const lengths = Array.from(runs, (offset, index) => offset - (index ? runs[index - 1] : 0));
  const trailingLength = rows * columns - (runs.at(-1) ?? 0);
  if (trailingLength) lengths.push(trailingLength);
  const codes: number[] = [];
  lengths.forEach((length, index) => {
    let value = index > 2 ? length - lengths[index - 2] : length;
    for (let hasMoreBits = true; hasMoreBits;) {
      const bits = value & 31;
      value >>= 5;
      hasMoreBits = value !== (bits & 16 ? -1 : 0);
      codes.push(48 + bits + (hasMoreBits ? 32 : 0));
    }
  });
  return new TextDecoder().decode(new Uint8Array(codes));
}
