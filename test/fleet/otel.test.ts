import { context, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { createRuntime, defineEffect, memoryStore, type RuntimeOptions, TaskFailure } from "../../src/index.ts";
import { traceRuns } from "../../src/otel.ts";

const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
beforeEach(() => exporter.reset());

const ownSpan = (name: string) => trace.getTracer("app").startSpan(name).end();

function start(options: RuntimeOptions) {
  const runtime = createRuntime({ observe: traceRuns(), ...options });
  onTestFinished(() => runtime.close());
  return runtime.start({ version: 1, tasks: [{ id: "job", retryDelayMs: 1 }] }, { id: "traced" });
}

/** The finished spans as an indented outline. */
function outline(parent?: string, indent = ""): string[] {
  const details = ["restitch.effect.call", "restitch.recovery.action", "restitch.outcome"];
  return exporter
    .getFinishedSpans()
    .filter((span) => span.parentSpanContext?.spanId === parent)
    .flatMap((span) => [
      indent + [span.name, ...details.flatMap((key) => span.attributes[key] ?? [])].join(" "),
      ...outline(span.spanContext().spanId, `${indent}  `),
    ]);
}

test("attempts, calls and decisions are spans of their run, and the user's own spans nest in them", async () => {
  const send = defineEffect({
    name: "send",
    execute() {
      ownSpan("http");
      throw new Error("connection reset");
    },
    reconcile: () => ({ outcome: "done", receipt: "private receipt" }),
  });
  const run = await start({
    effects: [send],
    workers: {
      async job(ctx) {
        if (ctx.attempt === 1) throw new TaskFailure("transient", "busy");
        await Promise.resolve().then(() => ownSpan("model"));
        return ctx.effect(send, { card: "private argument" });
      },
    },
  });
  expect((await run.settled()).status).toBe("completed");
  expect(outline()).toEqual([
    "restitch.run completed",
    "  restitch.attempt failed",
    "  restitch.recovery retry",
    "  restitch.attempt returned",
    "    model",
    "    restitch.effect write unknown",
    "      http",
    "    restitch.effect reconcile done",
  ]);
  const spans = exporter.getFinishedSpans();
  expect(spans[0].status).toEqual({ code: SpanStatusCode.ERROR, message: "busy" });
  expect(spans[0].attributes).toMatchObject({
    "restitch.run.id": "traced",
    "restitch.task.id": "job",
    "error.type": "transient",
  });
  expect(JSON.stringify(spans.map((span) => span.attributes))).not.toContain("private");
});

test("no span stays open while a run waits for a person", async () => {
  const run = await start({ workers: { job: (ctx) => ctx.ask("go", { prompt: "Go on?" }) } });
  const { questions } = await run.settled();
  const parked = ["restitch.run waiting", "  restitch.attempt parked"];
  expect(outline()).toEqual(parked);
  await run.answer(questions[0].id, true);
  await run.settled();
  expect(outline()).toEqual([...parked, "restitch.run completed", "  restitch.attempt returned"]);
});

test("a driver that is fenced ends its spans, and shows nothing that was not stored", async () => {
  const store = memoryStore();
  let isFenced = false;
  const fenced = {
    ...store,
    commit: async (lease, batch) => (isFenced ? { outcome: "fenced" } : store.commit(lease, batch)),
  };
  await start({ store: fenced, workers: { job: () => (isFenced = true) } });
  await vi.waitFor(
    () => expect(outline()).toEqual(["restitch.run interrupted", "  restitch.attempt interrupted"]),
    30_000,
  );
});

test("an observer that throws is reported, and the run goes on", async () => {
  const fail = () => {
    throw new Error("broken exporter");
  };
  const errors = [];
  const job = vi.fn(() => 1);
  const observe = () => ({ events: fail, around: fail, ended: fail });
  const run = await start({ observe, workers: { job }, onError: (error) => errors.push(error.message) });
  expect((await run.settled()).outputs).toEqual({ job: 1 });
  expect(job).toHaveBeenCalledOnce();
  expect(new Set(errors)).toEqual(new Set(["broken exporter"]));
});
