/** Lists selected or dropped files, with their paths relative to any selected directory. */

export interface SelectedFile {
  file: File;
  name: string;
  role: string;
}

export function getInputFiles(input: HTMLInputElement): SelectedFile[] {
  return [...(input.files ?? [])].map((file) => ({
    file,
    name: file.webkitRelativePath || file.name,
    role: input.name,
  }));
}

export async function getDroppedFiles(transfer: DataTransfer): Promise<SelectedFile[]> {
  // `transfer.items` is cleared when the event handler yields, so it is copied before any `await`.
  const items = [...transfer.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const fileGroups = items.map((item) => {
    if (item instanceof File) return [{ file: item, name: item.name, role: "films" }];
    return item ? listEntryFiles(item) : [];
  });
  return (await Promise.all(fileGroups)).flat();
}

async function listEntryFiles(entry: FileSystemEntry): Promise<SelectedFile[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) =>
      (entry as FileSystemFileEntry).file(resolve, reject),
    );
    return [{ file, name: entry.fullPath.slice(1), role: "films" }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const fileGroups: SelectedFile[][] = [];
  for (;;) {
    // `readEntries` returns at most 100 entries per call.
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (!entries.length) return fileGroups.flat();
    fileGroups.push((await Promise.all(entries.map(listEntryFiles))).flat());
  }
}
