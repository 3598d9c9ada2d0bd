import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { Stream } from "../../src/inspect/stream.ts";

function opened(backlog) {
  let emit: (message) => void;
  const follow = (listener) => {
    emit = listener;
    return () => {};
  };
  const pipe = new PassThrough();
  const stream = new Stream({ backlog: () => backlog, follow }, pipe);
  async function received() {
    const [all] = await Promise.all([text(pipe), stream.end()]);
    expect(all.endsWith("event: end\ndata:\n\n")).toBe(true);
    return all.match(/(?<=^data: ).*/gm).map((line) => JSON.parse(line));
  }
  return { emit, pipe, received };
}

test("a backlog of over 64 MiB waits for the inspector, and arrives whole and in order", async () => {
  const definition = "x".repeat(10_000);
  const backlog = Array.from({ length: 7000 }, (_, sessionId) => ({ type: "@xstate.actor", sessionId, definition }));
  const { emit, pipe, received } = opened([...backlog]);
  emit({ type: "@xstate.event", sessionId: "late" });
  expect(pipe.writableLength + pipe.readableLength).toBeLessThan(1 << 20);
  expect((await received()).map(({ sessionId }) => sessionId)).toEqual([...backlog.keys(), "late"]);
});

test("an inspector that is far behind skips events, and misses no actor and no latest state", async () => {
  const { emit, received } = opened([]);
  for (let count = 0; count < 120_000; count++) {
    if (count % 1000 === 0) emit({ type: "@xstate.actor", sessionId: count / 1000 });
    emit({ type: "@xstate.snapshot", sessionId: Math.floor(count / 1000), count });
  }
  const messages = await received();
  expect(messages.length).toBeLessThan(55_000);
  expect(messages.filter(({ type }) => type === "@xstate.actor")).toHaveLength(120);
  expect(messages.filter(({ count }) => count % 1000 === 999)).toHaveLength(120);
});
