import { decode, encodingOf } from "./encoding.ts";

const maxTailLength = 64 * 1024;
const maxLineLength = 8 * 1024;

/** Keeps all of a stream, or none of it once it passes the limit. */
export class BoundedOutput {
  readonly #maxBytes: number;
  #chunks: Buffer[] = [];
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get overflowed(): boolean {
    return this.#bytes > this.#maxBytes;
  }

  write(chunk: Buffer): void {
    this.#bytes += chunk.length;
    if (this.overflowed) this.#chunks = [];
    else this.#chunks.push(chunk);
  }

  finish(): { stdout: string; unreadable?: string } {
    if (this.overflowed) {
      const remedy = "Write it to a file, or raise maxOutputBytes.";
      return { stdout: "", unreadable: `The output is over the limit of ${this.#maxBytes} bytes. ${remedy}` };
    }
    const { text, problem } = decode(Buffer.concat(this.#chunks));
    if (!problem) return { stdout: text };
    return { stdout: "", unreadable: `The output is not text: ${problem}. Print UTF-8, or write it to a file.` };
  }
}

/** Follows a stream for people to read: its lines and its end, both bounded, with stand-ins for invalid bytes. */
export class OutputLog {
  readonly #onLine: ((line: string) => void) | undefined;
  #decoder: TextDecoder | undefined;
  #head: Buffer = Buffer.alloc(0);
  #line = "";
  #tail = "";

  constructor(onLine?: (line: string) => void) {
    this.#onLine = onLine;
  }

  write(chunk: Buffer): void {
    if (this.#decoder) {
      this.#take(this.#decoder.decode(chunk, { stream: true }));
      return;
    }
    this.#head = Buffer.concat([this.#head, chunk]);
    const mayBeHalfAMark = this.#head.length === 1 && this.#head.readUInt8(0) >= 0xfe;
    if (mayBeHalfAMark) return;
    this.#decoder = new TextDecoder(encodingOf(this.#head));
    this.write(this.#head);
  }

  /** Reports a last line that has no newline, and gives the end of the stream. */
  finish(): string {
    this.#take(this.#decoder?.decode() ?? this.#head.toString());
    if (this.#line !== "") this.#endLine();
    return this.#tail.slice(-maxTailLength).replace(/^[\uDC00-\uDFFF]/, "");
  }

  #take(text: string): void {
    this.#tail += text;
    if (this.#tail.length > 2 * maxTailLength) this.#tail = this.#tail.slice(-maxTailLength);
    if (!this.#onLine) return;
    for (const [index, piece] of text.split("\n").entries()) {
      if (index > 0) this.#endLine();
      if (this.#line.length <= maxLineLength) this.#line += piece;
    }
  }

  #endLine(): void {
    const line = this.#line.replace(/\r$/, "");
    this.#line = "";
    const isLong = line.length > maxLineLength;
    this.#onLine?.(isLong ? `${line.slice(0, maxLineLength).replace(/[\uD800-\uDBFF]$/, "")}…` : line);
  }
}
