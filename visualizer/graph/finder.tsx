import { useRef, useState } from "react";
import { StatusLabel } from "../parts/status.tsx";
import { useKeys } from "../shell/keys.ts";
import { useScene } from "../shell/scene.ts";

const maxMatches = 8;

/** Finds a node by its id, title or status, folded or not. */
export function Finder({ onFound }: { onFound(): void }) {
  const { state, show } = useScene();
  const [query, setQuery] = useState("");
  const input = useRef<HTMLInputElement>(null);
  useKeys({ "/": () => input.current?.focus() });

  const needle = query.trim().toLowerCase();
  const matches = state.graph.nodes.has(query) ? [query] : [];
  for (const node of needle ? state.graph.nodes.values() : []) {
    const words = [node.id, state.node(node.id).status, node.kind === "task" ? (node.task.title ?? "") : ""];
    if (node.id !== query && words.some((word) => word.toLowerCase().includes(needle))) matches.push(node.id);
    if (matches.length >= maxMatches) break;
  }
  function pick(id: string | undefined): void {
    if (id === undefined) return;
    setQuery("");
    show(id, { closely: true });
    onFound();
  }

  return (
    <div className="finder">
      <input
        ref={input}
        type="search"
        aria-label="Find a node"
        placeholder="Find a node   /"
        value={query}
        onChange={(event) => setQuery(event.target.value)}
        onKeyDown={({ key }) => {
          if (key === "Enter") pick(matches[0]);
          if (key !== "Escape") return;
          setQuery("");
          onFound();
        }}
      />
      {needle && (
        <div className="matches">
          {matches.map((id) => (
            <button type="button" key={id} className="row" title={id} onClick={() => pick(id)}>
              <span>{id}</span>
              <span className="end">
                <StatusLabel status={state.node(id).status} />
              </span>
            </button>
          ))}
          {matches.length === 0 && <p className="faint">No node has that id, title or status.</p>}
        </div>
      )}
    </div>
  );
}
