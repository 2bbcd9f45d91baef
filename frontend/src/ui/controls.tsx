/** Buttons and dialogs for the full-screen pages. */

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useReducer, useRef } from "preact/hooks";
import "./controls.css";
import { type Command, formatKey } from "./shortcuts";

/** Re-render the component whenever one of `sources` dispatches "change". */
export function useChangeEvents(...sources: EventTarget[]): void {
  const [, rerender] = useReducer((count: number) => count + 1, 0);
  useLayoutEffect(() => {
    const listener = () => rerender(undefined);
    for (const source of sources) source.addEventListener("change", listener);
    return () => {
      for (const source of sources) source.removeEventListener("change", listener);
    };
  }, sources);
}

/** Prevent a click from moving the focus away from the viewer, where the shortcuts work. */
export const preventFocusChange = (event: Event) => event.preventDefault();

interface CommandButtonProps {
  command: Command;
  class?: string;
  children?: ComponentChildren;
}

export function CommandButton({ command, children, class: className = "" }: CommandButtonProps) {
  const [key] = command.keys;
  if (!key) return null;
  return (
    <button
      type="button"
      class={`command ${className}`}
      title={`${command.title} (${formatKey(key)})`}
      aria-keyshortcuts={key.replace("Ctrl", "Control")}
      aria-pressed={command.isPressed?.()}
      disabled={command.isEnabled?.() === false}
      onMouseDown={preventFocusChange}
      onClick={() => command.run()}
    >
      <span>{children ?? command.title}</span>
      <span class="key" aria-hidden="true" data-key={formatKey(key).replace("Shift+", "⇧")} />
    </button>
  );
}

export function DeleteButton({ title, onDelete }: { title: string; onDelete(): void }) {
  return (
    <button
      type="button"
      class="command"
      aria-label={`Delete ${title}`}
      title="Delete"
      onMouseDown={preventFocusChange}
      onClick={onDelete}
    >
      ×
    </button>
  );
}

export function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose(): void;
  children: ComponentChildren;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const previousFocus = document.activeElement;
    dialog.current?.showModal();
    return () => queueMicrotask(() => previousFocus instanceof HTMLElement && previousFocus.focus());
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby="dialog-title" onClose={onClose}>
      <h2 id="dialog-title">{title}</h2>
      {children}
    </dialog>
  );
}

export type ShortcutGroups = Record<string, Pick<Command, "title" | "keys">[]>;

export function ShortcutDialog({ groups, onClose }: { groups: ShortcutGroups; onClose(): void }) {
  return (
    <Dialog title="Keys and mouse" onClose={onClose}>
      <button type="button" class="corner" onClick={onClose}>
        Close
      </button>
      <div class="key-list">
        {Object.entries(groups)
          .filter(([, commands]) => commands.some(({ keys }) => keys.length))
          .map(([heading, commands]) => (
            <section key={heading}>
              <h3>{heading}</h3>
              <dl>
                {commands
                  .filter(({ keys }) => keys.length)
                  .map(({ title, keys }) => (
                    <div key={title}>
                      <dt>{title}</dt>
                      <dd>
                        {keys.map((key, index) => (
                          <kbd key={key}>
                            {formatKey(index && key.includes("Arrow") ? key.replace(/.*\+/, "") : key)}
                          </kbd>
                        ))}
                      </dd>
                    </div>
                  ))}
              </dl>
            </section>
          ))}
      </div>
    </Dialog>
  );
}
