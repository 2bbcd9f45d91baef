/** The `Command` type, which defines buttons, shortcuts and their help, and the keyboard dispatcher. */

export interface Command {
  title: string;
  /** Key names such as "B", "Shift+R", "Ctrl+Enter" or "[". "Ctrl" also matches the Command key. */
  keys: string[];
  run(event?: KeyboardEvent): unknown;
  /** Called when the key is released. */
  release?(): void;
  /** Whether key auto-repeat runs the command again. */
  isRepeatable?: boolean;
  isEnabled?(): boolean;
  /** For a toggle, return whether it is on. */
  isPressed?(): boolean;
}

/** A placeholder for a command that a screen does not support. */
export const UNAVAILABLE_COMMAND: Command = { title: "", keys: [], run() {} };

function getKeyName(event: KeyboardEvent): string {
  let { key } = event;
  // On a non-Latin layout, a letter is identified by its physical key.
  if (/^\p{L}$/u.test(key)) key = /[a-z]/i.test(key) ? key.toUpperCase() : event.code.replace("Key", "");
  if (key === " ") key = "Space";
  // Typing a symbol such as "[" may require Shift, Alt or AltGr, so those modifiers are ignored.
  if (/^[^A-Z]$/.test(key)) return (event.ctrlKey && !event.altKey) || event.metaKey ? `Ctrl+${key}` : key;
  const modifiers = [
    (event.ctrlKey || event.metaKey) && "Ctrl",
    event.altKey && "Alt",
    event.shiftKey && "Shift",
  ];
  return [...modifiers, key].filter(Boolean).join("+");
}

/** Return whether the focused control handles the key `name` itself. */
function isHandledByControl({ target }: KeyboardEvent, name: string): boolean {
  if (!(target instanceof Element)) return false;
  if (target.closest("dialog, textarea, input:not([type=range], [type=radio], [type=checkbox])")) return true;
  // A select uses every character for type-ahead. Escape, Ctrl+Enter and undo remain shortcuts.
  if (target.closest("select")) return name !== "Escape" && !/^Ctrl\+(?!Arrow)/.test(name);
  if (["Enter", "Shift+Enter", "Space"].includes(name)) return target.matches("button, a, summary, input");
  return /^(Arrow|Home|End|Page)/.test(name) && target.matches("input, [data-scrollable]");
}

/**
 * Blur a select after a change made with the pointer, so that the next shortcut does not change its value.
 */
function blurSelectAfterPointerChange(): void {
  let pointerTarget: Element | null = null;
  addEventListener("pointerdown", ({ target }) => {
    pointerTarget = target instanceof HTMLSelectElement ? target : null;
  });
  addEventListener("keydown", () => {
    pointerTarget = null;
  });
  addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && target === pointerTarget) target.blur();
  });
}

export function registerShortcuts(commands: Command[]): void {
  const heldCommands = new Map<string, Command>();
  blurSelectAfterPointerChange();
  addEventListener("keydown", (event) => {
    const name = getKeyName(event);
    const command = commands.find(({ keys }) => keys.includes(name));
    if (!command || isHandledByControl(event, name)) return;
    event.preventDefault();
    if ((event.repeat && !command.isRepeatable) || command.isEnabled?.() === false) return;
    heldCommands.set(event.code, command);
    command.run(event);
  });
  const releaseKey = (code: string) => {
    heldCommands.get(code)?.release?.();
    heldCommands.delete(code);
  };
  addEventListener("keyup", (event) => releaseKey(event.code));
  addEventListener("blur", () => [...heldCommands.keys()].forEach(releaseKey));
}

const KEY_SYMBOLS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };

export const formatKey = (key: string) =>
  key.replace(/Arrow\w+|Escape/, (name) => KEY_SYMBOLS[name as keyof typeof KEY_SYMBOLS]);

/** Return an object with the keys of `commands`, each set to `UNAVAILABLE_COMMAND`. */
export const disableCommands = <Name extends string>(commands: Record<Name, Command>) =>
  Object.fromEntries(Object.keys(commands).map((name) => [name, UNAVAILABLE_COMMAND])) as Record<
    Name,
    Command
  >;
