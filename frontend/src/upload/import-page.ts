/** The import page: file selection, drag and drop, and upload progress. */

import { getDroppedFiles, getInputFiles, type SelectedFile } from "./file-selection";
import { uploadFiles } from "./uploader";
import "./upload.css";

const formatMegabytes = (bytes: number) =>
  `${(bytes / 1e6).toLocaleString("en", { maximumFractionDigits: 1 })} MB`;

export function mountImportPage(): void {
  const form = document.getElementById("upload") as HTMLFormElement;
  const dropZone = document.getElementById("drop") as HTMLElement;
  const statusElement = document.getElementById("status") as HTMLElement;
  const sendButton = document.getElementById("send") as HTMLButtonElement;
  const clearButton = document.getElementById("clear") as HTMLButtonElement;
  const progressBar = form.querySelector("progress") as HTMLProgressElement;

  let selectedFiles: SelectedFile[] = [];
  let activeUpload: AbortController | null = null;

  const getTotalBytes = () => selectedFiles.reduce((sum, { file }) => sum + file.size, 0);

  function renderStatus(errorMessage = ""): void {
    const countText = `${selectedFiles.length.toLocaleString("en")} ${selectedFiles.length === 1 ? "file" : "files"}`;
    statusElement.textContent =
      errorMessage ||
      (selectedFiles.length
        ? `${countText} chosen, ${formatMegabytes(getTotalBytes())}.`
        : "No files are chosen yet.");
    statusElement.classList.toggle("bad", Boolean(errorMessage));
    sendButton.disabled = !selectedFiles.length || activeUpload !== null;
    clearButton.hidden = !selectedFiles.length;
    progressBar.hidden = activeUpload === null;
  }

  function addFiles(newFiles: SelectedFile[]): void {
    if (activeUpload) return;
    const getFileKey = ({ name, role, file }: SelectedFile) =>
      `${role} ${name} ${file.size} ${file.lastModified}`;
    const filesByKey = new Map([...selectedFiles, ...newFiles].map((item) => [getFileKey(item), item]));
    // A deterministic order lets the server recognise the same files and resume their upload.
    selectedFiles = [...filesByKey].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, item]) => item);
    renderStatus();
    sendButton.focus();
  }

  form.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLInputElement && target.type === "file") addFiles(getInputFiles(target));
  });

  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    dropZone.classList.add("drag-over");
  });
  document.addEventListener("dragleave", () => dropZone.classList.remove("drag-over"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    dropZone.classList.remove("drag-over");
    if (event.dataTransfer) {
      getDroppedFiles(event.dataTransfer).then(addFiles, () =>
        renderStatus("Those files could not be read."),
      );
    }
  });

  form.addEventListener("reset", () => {
    activeUpload?.abort();
    activeUpload = null;
    selectedFiles = [];
    renderStatus();
  });

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const abortController = new AbortController();
    const totalBytes = getTotalBytes();
    activeUpload = abortController;
    renderStatus();
    progressBar.max = totalBytes || 1;
    try {
      const pageUrl = await uploadFiles(
        form.dataset.start ?? "",
        selectedFiles,
        new FormData(form).has("cohort"),
        {
          signal: abortController.signal,
          onProgress(bytes) {
            progressBar.value = bytes;
            statusElement.textContent = `Sent ${formatMegabytes(bytes)} of ${formatMegabytes(totalBytes)}.`;
          },
          onDisconnect() {
            statusElement.textContent = "The connection is lost. The upload carries on when it is back.";
          },
        },
      );
      activeUpload = null;
      location.assign(pageUrl);
    } catch (error) {
      if (abortController.signal.aborted) return;
      abortController.abort();
      activeUpload = null;
      renderStatus(error instanceof Error ? error.message : "The upload failed. Try again.");
    }
  });

  addEventListener("beforeunload", (event) => {
    if (activeUpload) event.preventDefault();
  });
}
