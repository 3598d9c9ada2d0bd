import type { Source } from "../../src/ui/source.ts";

/** A refusal, which has a code. Any other error means that the source was not reached. */
const refusal = (code: string, message: string): Error => Object.assign(new Error(message), { code });

export const codeOf = (error: unknown): string | undefined => {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" ? code : undefined;
};

/** The server of `restitch ui`. */
export function serverSource(token: string): Source {
  async function call(path: string, query: Record<string, string>, init?: RequestInit): Promise<Response> {
    const response = await fetch(`${path}?${new URLSearchParams({ ...query, token })}`, init).catch((cause) => {
      throw new Error("The server does not answer. Is restitch ui still running?", { cause });
    });
    if (response.ok) return response;
    const { error } = await response.json();
    throw refusal(error.code, error.message);
  }
  return {
    list: async (cursor) => (await call("runs", cursor ? { cursor } : {})).json(),
    async *follow(run, signal) {
      // A browser allows a server six connections, so a tab that has been hidden for a while gives its own up.
      for (;;) {
        const hidden = new AbortController();
        const watch = setInterval(() => document.hidden && hidden.abort(), 5000);
        try {
          const response = await call("journal", { run }, { signal: AbortSignal.any([signal, hidden.signal]) });
          for await (const line of linesOf(response)) {
            const batch = JSON.parse(line);
            if (batch.error) throw refusal(batch.error.code, batch.error.message);
            yield batch;
          }
          throw new Error("The server ended the stream.");
        } catch (error) {
          if (!hidden.signal.aborted) throw error;
        } finally {
          clearInterval(watch);
        }
        if (document.hidden)
          await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true, signal }));
      }
    },
    send: async (run, command) =>
      void (await call("command", { run }, { method: "POST", body: JSON.stringify(command) })),
  };
}

async function* linesOf({ body }: Response): AsyncIterable<string> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = read.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

/** The journal inside an exported file, one event a line. */
export function exportSource(text: string): Source {
  return {
    async *follow() {
      yield text.split("\n").map((line) => JSON.parse(line));
      yield [];
    },
  };
}
