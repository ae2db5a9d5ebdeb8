import { send } from "./client";

export type Frame = { id?: string; type: string; data: unknown };

// The server sends a heartbeat every ten seconds, so a longer silence is a dead connection.
const SILENCE_MS = 30_000;

/** Server-sent events, a batch for each read. `EventSource` cannot start after a given id. */
export async function* frames(url: string, after: number, signal: AbortSignal): AsyncGenerator<Frame[]> {
  const hangUp = new AbortController();
  const watch = () => setTimeout(() => hangUp.abort(), SILENCE_MS);
  let timer = watch();
  try {
    const headers = { "Last-Event-ID": String(after) };
    const response = await send(new Request(url, { headers, signal: AbortSignal.any([signal, hangUp.signal]) }));
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    while (reader) {
      const { done, value } = await reader.read();
      if (done) return;
      clearTimeout(timer);
      timer = watch();
      const blocks = (unfinished + value).split("\n\n");
      unfinished = blocks.pop() ?? "";
      yield blocks.flatMap(parse);
    }
  } finally {
    clearTimeout(timer);
    hangUp.abort();
  }
}

function parse(block: string): Frame[] {
  const lines = block.split("\n");
  const field = (name: string) =>
    lines
      .find((line) => line.startsWith(`${name}:`))
      ?.slice(name.length + 1)
      .trim();
  const [type, data] = [field("event"), field("data")];
  return type && data ? [{ id: field("id"), type, data: JSON.parse(data) }] : [];
}
