import { useEffect, useRef, useState } from "react";
import { api, body, isPassing } from "../api/client";
import { queries } from "../api/queries";
import { frames } from "../api/stream";
import { type AgentEvent, merge } from "./events";

const PAGE = 100;
/** After a longer absence the timeline opens anew at its end, as filling the gap would take minutes. */
const MAX_GAP = 10 * PAGE;
const MAX_DELAY_MS = 5000;
/** After these, the run or the agent reads differently. */
const CHANGES = ["phase", "plan", "checkpoint", "result", "error"];

async function readPage(agentId: string, before?: number, signal?: AbortSignal) {
  const params = { path: { agentId }, query: { limit: PAGE, before } };
  const page = await body(api.GET("/v1/agents/{agentId}/events", { params, signal }));
  return {
    events: page.items.map((item) => ({ ...item, id: Number(item.id) }) as AgentEvent),
    more: page.nextCursor != null,
  };
}

/** The end of an agent's log, kept up to date while `runId` is live. */
export function useEvents(agentId: string, runId: string | undefined, live: boolean) {
  const [events, setEvents] = useState<AgentEvent[]>();
  const [hasEarlier, setHasEarlier] = useState(false);
  const [error, setError] = useState<Error | null>(null);
  const [attempt, setAttempt] = useState(0);
  const last = useRef<number>(undefined);

  // biome-ignore lint/correctness/useExhaustiveDependencies: a new attempt starts over
  useEffect(() => {
    if (!runId) return;
    const stop = new AbortController();
    const { signal } = stop;

    function add(more: AgentEvent[]) {
      last.current = Math.max(last.current ?? 0, more.at(-1)?.id ?? 0);
      setEvents((known) => merge(known ?? [], more));
      setError(null);
    }

    // A stream holds one run only, so what other runs logged since we last heard comes from the pages.
    async function catchUp() {
      let page = await readPage(agentId, undefined, signal);
      let found = page.events;
      if ((found[0]?.id ?? 0) - (last.current ?? 0) > MAX_GAP) last.current = undefined;
      while (page.more && last.current !== undefined && (found[0]?.id ?? 0) > last.current + 1) {
        page = await readPage(agentId, found[0]?.id, signal);
        found = [...page.events, ...found];
      }
      signal.throwIfAborted();
      if (last.current === undefined) {
        setHasEarlier(page.more);
        setEvents([]);
      }
      add(found);
    }

    async function follow() {
      for await (const batch of frames(`/v1/agents/${agentId}/runs/${runId}/stream`, last.current ?? 0, signal)) {
        const createdAt = new Date().toISOString();
        add(
          batch
            .filter((frame) => frame.id)
            .map((frame) => ({ ...frame, id: Number(frame.id), runId, createdAt }) as AgentEvent),
        );
        if (batch.some((frame) => CHANGES.includes(frame.type)))
          queries.invalidateQueries({ queryKey: ["agent", agentId] });
        if (batch.some((frame) => frame.type === "done")) return;
      }
      throw new Error("The connection to the server was lost.");
    }

    (async () => {
      for (let delay = 250; !signal.aborted; delay = Math.min(delay * 2, MAX_DELAY_MS)) {
        try {
          await catchUp();
          if (live) await follow();
          return;
        } catch (failure) {
          if (signal.aborted) return;
          setError(failure as Error);
          if (!isPassing(failure)) return;
        }
        await new Promise((resolve) => setTimeout(resolve, delay));
      }
    })();
    return () => stop.abort();
  }, [agentId, runId, live, attempt]);

  async function loadEarlier() {
    const page = await readPage(agentId, events?.[0]?.id);
    setEvents((known) => merge(known ?? [], page.events));
    setHasEarlier(page.more);
  }

  return { data: events, error, refetch: () => setAttempt(attempt + 1), hasEarlier, loadEarlier };
}

export type Events = ReturnType<typeof useEvents>;
