import { createContext, useContext, useEffect, useEffectEvent } from "react";

/** Where shortcuts are heard: the window for the whole page, and only its own element inside an app. */
export const KeysContext = createContext<EventTarget | undefined>(undefined);

export const shortcuts = [
  ["/", "Find a node"],
  ["← ↑ → ↓", "Move through the graph"],
  ["c  i", "Correct or invalidate the selected node"],
  ["[  ]", "One event back or forward"],
  ["l", "Back to the latest event"],
  ["f", "Fit the graph"],
  ["Esc", "Close the form, then the node"],
] as const;

/** Binds keys while the component is shown. In a text field only Escape counts. */
export function useKeys(actions: Record<string, () => void>): void {
  const target = useContext(KeysContext);
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const [element] = event.composedPath();
    const isTyping =
      element instanceof Element && element.matches("textarea, input:not([type=range], [type=checkbox])");
    // Some keyboards type brackets with AltGr or Option, which report themselves as Alt.
    const isChord = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && /^[a-z]$/.test(event.key));
    if (isChord || (isTyping && event.key !== "Escape") || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]?.();
  });
  useEffect(() => {
    const listener = (event: Event): void => onKey(event as KeyboardEvent);
    target?.addEventListener("keydown", listener);
    return () => target?.removeEventListener("keydown", listener);
  }, [target]);
}
