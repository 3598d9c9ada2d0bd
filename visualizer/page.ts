import { exportSource, serverSource } from "./model/sources.ts";
import { mount } from "./mount.tsx";

const journal = document.getElementById("journal")?.textContent;
const token = new URLSearchParams(location.search).get("token") ?? "";

addEventListener("hashchange", () => location.reload());
Object.assign(document.body.style, { margin: "0", height: "100dvh" });
mount(document.body, {
  source: journal ? exportSource(journal) : serverSource(token),
  run: journal ? "export" : (new URLSearchParams(location.hash.slice(1)).get("run") ?? undefined),
  keys: window,
  onRun(run) {
    if (journal) return;
    document.title = `${run} · Restitch`;
    history.replaceState(null, "", `#${new URLSearchParams({ run })}`);
  },
});
