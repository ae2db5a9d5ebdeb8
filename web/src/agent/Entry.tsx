import { AlertIcon, BookmarkIcon, ChevronRightIcon, LightBulbIcon, XCircleIcon } from "@primer/octicons-react";
import { memo, useState } from "react";
import { Link } from "wouter";
import type { Run } from "../api/types";
import { compact, count, duration, money, sentence } from "../lib/format";
import { Markdown } from "../ui/Markdown";
import { StatusBadge, VERDICTS } from "../ui/Status";
import { Sentence, Time } from "../ui/Text";
import type { AgentEvent } from "./events";
import { ToolCall } from "./ToolCall";

const SAID_CHARACTERS = 1500;

/** A person's words, exactly as they were typed. */
export function Said({ title, at, text }: { title: string; at: string; text: string }) {
  const [whole, setWhole] = useState(false);
  const cut = !whole && text.length > SAID_CHARACTERS;
  return (
    <article className="said">
      <header>
        <strong>{title}</strong> <Time at={at} />
      </header>
      <p className="verbatim">{cut ? `${text.slice(0, SAID_CHARACTERS)}…` : text}</p>
      {cut && (
        <button type="button" className="button" onClick={() => setWhole(true)}>
          Show all
        </button>
      )}
    </article>
  );
}

type Props = { entry: AgentEvent; run?: Run; live: boolean; hasDiff: boolean };

export const Entry = memo(
  function Entry({ entry, run, live, hasDiff }: Props) {
    switch (entry.type) {
      case "assistant":
        return (
          <div className="reply">
            <Markdown text={entry.data.text} />
          </div>
        );
      case "thinking":
        return (
          <details className="call">
            <summary>
              <LightBulbIcon />
              <span className="grow">Thinking</span>
              <ChevronRightIcon className="chevron" />
            </summary>
            <p className="verbatim muted">{entry.data.text}</p>
          </details>
        );
      case "tool_call":
        return <ToolCall call={entry.data} live={live} />;
      case "message":
        return <Said title={entry.data.author} at={entry.createdAt} text={entry.data.text} />;
      case "phase":
        return <p className="divider">{sentence(entry.data.phase)}</p>;
      case "progress":
        return (
          <p className="note progress">
            <span>
              <Sentence text={entry.data.text} />
            </span>
          </p>
        );
      case "checkpoint":
        return (
          <p className="note">
            <BookmarkIcon />
            Checkpoint {entry.data.number}: summarized at {compact(entry.data.contextTokens)} tokens
          </p>
        );
      case "notice":
        return (
          <p className="note">
            <span className="mark warn">
              <AlertIcon />
            </span>
            <span>
              <Sentence text={entry.data.message} />
            </span>
          </p>
        );
      case "error":
        return (
          <p className="note">
            <span className="mark bad">
              <XCircleIcon />
            </span>
            <span>
              <Sentence text={entry.data.message} />
            </span>
          </p>
        );
      case "result":
        return entry.data.status === "FINISHED" ? (
          <Result hasDiff={hasDiff} text={entry.data.text} run={run} />
        ) : (
          <p className="divider">{entry.data.status === "ERROR" ? "Ended with an error" : "Cancelled"}</p>
        );
      default:
        return null;
    }
  },
  (a, b) => a.entry.data === b.entry.data && a.run === b.run && a.live === b.live,
);

function Result({ text, run, hasDiff }: { text?: string; run?: Run; hasDiff: boolean }) {
  const receipt = run?.verification;
  return (
    <article className="card padded stack result" aria-label="Result">
      {run && (
        <header className="row">
          {receipt && <StatusBadge look={VERDICTS[receipt.verdict]} />}
          <span className="muted">
            {count(run.usage.steps, "step")} · {duration((run.durationMs ?? 0) / 1000)}
            {run.usage.costUsd != null && ` · ${money(run.usage.costUsd)}`}
          </span>
        </header>
      )}
      {text && <Markdown text={text} />}
      {run && receipt && receipt.verdict !== "no_changes" && (
        <footer className="row">
          <span className="muted grow">
            <Sentence text={receipt.reason} />
          </span>
          <Link className="button" href={`/agents/${run.agentId}/receipt?run=${run.id}`}>
            Read the receipt
          </Link>
          {hasDiff && (
            <Link className="button" href={`/agents/${run.agentId}/changes`}>
              Review the changes
            </Link>
          )}
        </footer>
      )}
    </article>
  );
}
