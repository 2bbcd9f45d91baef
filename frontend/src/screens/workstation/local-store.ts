/**
 * `localStorage` persistence of user preferences and unsaved drafts. Writes are synchronous, so closing the
 * tab immediately after an edit loses nothing.
 */

import type { AnnotationSet } from "../../annotations/shapes";
import type { ToolName } from "../../editor/editor";

export interface StoredDraft {
  read: number;
  case: number;
  /** The last annotations confirmed by the server. */
  base: AnnotationSet;
  /** Annotations that were sent without a response. */
  sent: AnnotationSet | null;
  /** The reader's current annotations. */
  marks: AnnotationSet;
  seconds: number;
}

export interface Preferences {
  sizes: Record<string, number>;
  habits: Record<string, ToolName>;
  maskOpacity: number;
  masksOutlined: boolean;
  instructionsOpen: boolean;
}

/** Return the result of `action`, or undefined if it throws because storage is disabled or full. */
function tryStorage<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

export class LocalStore {
  private readonly prefix: string;

  constructor(user: string, project: string) {
    this.prefix = `tipline/${user}/${project}/`;
  }

  get preferences(): Partial<Preferences> {
    return this.readJson(`${this.prefix}preferences`) ?? {};
  }

  updatePreferences(change: Partial<Preferences>): void {
    this.writeJson(`${this.prefix}preferences`, { ...this.preferences, ...change });
  }

  /** Return a unique key for each opening of a read, so that tabs never overwrite each other's drafts. */
  createDraftKey(): string {
    return `${this.prefix}unsaved/${Date.now()}-${crypto.getRandomValues(new Uint32Array(1))[0]}`;
  }

  /** Return the stored drafts, oldest first. */
  listDrafts(): [key: string, StoredDraft][] {
    const keys = tryStorage(() => Object.keys(localStorage)) ?? [];
    return keys
      .filter((key) => key.startsWith(`${this.prefix}unsaved/`))
      .sort()
      .flatMap((key) => {
        const draft = this.readJson<StoredDraft>(key);
        return draft ? [[key, draft] as [string, StoredDraft]] : [];
      });
  }

  /** Store `draft` under `key`, and return whether the write succeeded. */
  saveDraft(key: string, draft: StoredDraft): boolean {
    return this.writeJson(key, draft);
  }

  deleteDraft(key: string): void {
    tryStorage(() => localStorage.removeItem(key));
  }

  private readJson<T>(key: string): T | undefined {
    return tryStorage(() => JSON.parse(localStorage.getItem(key) ?? ""));
  }

  private writeJson(key: string, value: unknown): boolean {
    const isStored = tryStorage(() => {
      localStorage.setItem(key, JSON.stringify(value));
      return true;
    });
    return isStored ?? false;
  }
}
