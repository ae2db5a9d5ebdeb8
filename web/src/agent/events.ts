import type { PlanStep, Run } from "../api/types";

export type Call = {
  callId: string;
  name: string;
  args: Record<string, unknown>;
  status: "running" | "completed";
  result?: string;
  isError?: boolean;
  truncated?: boolean;
};

type Data = {
  assistant: { text: string };
  thinking: { text: string };
  progress: { text: string };
  message: { text: string; author: string };
  tool_call: Call;
  plan: { steps: PlanStep[] };
  phase: { phase: Run["phase"] };
  checkpoint: { number: number; source: string; contextTokens: number };
  notice: { code: string; message: string };
  error: { code: string; message: string };
  result: { status: Run["status"]; text?: string; durationMs?: number };
};

export type AgentEvent = {
  [Type in keyof Data]: { id: number; runId: string; createdAt: string; type: Type; data: Data[Type] };
}[keyof Data];

/** Both lists in order, with no event twice. */
export function merge(known: AgentEvent[], more: AgentEvent[]) {
  if ((more[0]?.id ?? Infinity) > (known.at(-1)?.id ?? 0)) return more.length ? [...known, ...more] : known;
  return [...new Map([...more, ...known].map((event) => [event.id, event])).values()].sort((a, b) => a.id - b.id);
}

const SHOWN_PHASES = ["preparing", "working", "summarizing", "verifying", "publishing", "paused"];

/** What the timeline draws: pieces of text are joined, and a call's result takes the place of its start. */
export function fold(events: AgentEvent[]) {
  const entries: AgentEvent[] = [];
  const running = new Map<string, { index: number; id: number }>();
  for (const event of events) {
    const last = entries.at(-1);
    if (
      (event.type === "assistant" || event.type === "thinking") &&
      last?.type === event.type &&
      last.runId === event.runId
    ) {
      entries[entries.length - 1] = { ...last, data: { text: last.data.text + event.data.text } };
    } else if (event.type === "tool_call") {
      const key = `${event.runId}/${event.data.callId}`;
      const place = running.get(key) ?? { index: entries.length, id: event.id };
      entries[place.index] = { ...event, id: place.id };
      // Some models use one id for every call, so an id is free again once its call has ended.
      if (event.data.status === "running") running.set(key, place);
      else running.delete(key);
    } else if (
      event.type === "phase"
        ? SHOWN_PHASES.includes(event.data.phase)
        : event.type !== "checkpoint" || event.data.source !== "end"
    ) {
      entries.push(event);
    }
  }
  return entries;
}

/** A follow-up that began as a message has its prompt in the log. The run's own copy may be clipped. */
export function hasPrompt(entries: AgentEvent[], run: Run) {
  const opening = entries.find(
    (entry) => entry.runId === run.id && ["message", "assistant", "tool_call"].includes(entry.type),
  );
  return opening?.type === "message" && opening.data.text.slice(0, 1000) === run.prompt.slice(0, 1000);
}
