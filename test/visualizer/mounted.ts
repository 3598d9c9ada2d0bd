import { mountVisualizer } from "../../dist/visualizer/index.js";
import { createRuntime } from "../../src/index.ts";
import { tripPlan, tripWorld } from "./trip.ts";

document.body.innerHTML = `<style>button { display: none }</style>
<input aria-label="The app's field"><p class="card">The app</p><div style="height: 700px"></div>`;
const runtime = createRuntime(tripWorld().options);
await runtime.start(tripPlan);
const mount = (options) => mountVisualizer(document.querySelector("div"), runtime, options);
Object.assign(window, { mount, view: mount({ theme: "dark" }) });
