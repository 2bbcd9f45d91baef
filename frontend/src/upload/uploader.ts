/** Chunked file upload that retries after connection errors and resumes after a page reload. */

import { ApiError, getCsrfToken, requestJson } from "../api/client";
import type { UploadSession } from "../api/schema";
import type { SelectedFile } from "./file-selection";

const CHUNK_BYTES = 4 * 2 ** 20;
const MAX_CONCURRENT_FILES = 3;
const RETRY_MS = 1000;

export interface UploadListener {
  signal: AbortSignal;
  onProgress(bytes: number): void;
  onDisconnect(): void;
}

/** Upload `selectedFiles`, and return the URL of the import's page. */
export async function uploadFiles(
  url: string,
  selectedFiles: SelectedFile[],
  cohort: boolean,
  listener: UploadListener,
): Promise<string> {
  const { signal } = listener;
  async function retryRequest<T>(request: () => Promise<T>): Promise<T> {
    for (;;) {
      signal.throwIfAborted();
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof ApiError && [0, 502, 503, 504].includes(error.status))) throw error;
        signal.throwIfAborted();
        listener.onDisconnect();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  const files = selectedFiles.map(({ file, name, role }) => ({
    name,
    role,
    size: file.size,
    modified: file.lastModified,
  }));
  const upload = await retryRequest(() =>
    requestJson<UploadSession>("POST", url, { files, cohort }, { signal }),
  );
  let sentBytes = upload.received.reduce((sum, bytes) => sum + bytes, 0);
  listener.onProgress(sentBytes);

  const queue = selectedFiles.entries();
  async function uploadQueuedFiles(): Promise<void> {
    for (const [fileIndex, { file, name }] of queue) {
      for (let offset = upload.received[fileIndex] ?? 0; offset < file.size; offset += CHUNK_BYTES) {
        const body = await file
          .slice(offset, offset + CHUNK_BYTES)
          .arrayBuffer()
          .catch(() => {
            throw new Error(`${name} was changed or removed after it was chosen.`);
          });
        const headers = { "Content-Type": "application/octet-stream", "X-CSRFToken": getCsrfToken() };
        const chunkUrl = `/api/uploads/${upload.id}/files/${fileIndex}/?offset=${offset}`;
        await retryRequest(() => requestJson("PUT", chunkUrl, undefined, { body, headers, signal }));
        sentBytes += body.byteLength;
        listener.onProgress(sentBytes);
      }
    }
  }
  await Promise.all(Array.from({ length: MAX_CONCURRENT_FILES }, uploadQueuedFiles));
  await retryRequest(() => requestJson("POST", `/api/uploads/${upload.id}/finish/`, undefined, { signal }));
  return upload.page;
}
