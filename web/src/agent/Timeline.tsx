import { ArrowDownIcon, HistoryIcon } from "@primer/octicons-react";
import { useMutation } from "@tanstack/react-query";
import { Fragment, useMemo, useState } from "react";
import type { Agent, Run } from "../api/types";
import { sentence } from "../lib/format";
import { Empty, Loaded, Problem } from "../ui/States";
import { Attention } from "./Attention";
import { Composer } from "./Composer";
import { Entry, Said } from "./Entry";
import { fold, hasPrompt } from "./events";
import type { Events } from "./useEvents";
import { useFollowing } from "./useFollowing";

/** A page left open for a night draws no more than this, unless asked. */
const ENTRIES = 300;

type Props = { agent: Agent; run: Run; runs: Run[]; events: Events };

export function Timeline({ agent, run, runs, events }: Props) {
  const { scroller, content, following, onScroll, toEnd, letGo, keepPlace } = useFollowing();
  const [limit, setLimit] = useState(ENTRIES);
  const all = useMemo(() => fold(events.data ?? []), [events.data]);
  // The latest run's error is shown at the end, with what to do about it.
  const shownLast = run.error && agent.role !== "examinee";
  const entries = all.slice(-limit).filter((entry) => !(entry.type === "error" && entry.runId === run.id && shownLast));
  const busy = !["done", "paused", "waiting"].includes(run.phase);
  const runOf = (id?: string) => runs.find((each) => each.id === id);
  const first = runOf(entries[0]?.runId) ?? run;
  const earlier = useMutation({
    mutationFn: async () => {
      letGo();
      if (all.length <= limit) await events.loadEarlier();
      keepPlace();
      setLimit(limit + ENTRIES);
    },
  });
  function titleOf(of: Run) {
    if (agent.role === "queue") return "Batch";
    // Only the project gives its agents work. Who started a run there says no more than who pays.
    return `${of === runs.at(-1) ? "Task" : "Follow-up"} from ${agent.projectId ? "the project" : of.startedBy || agent.createdBy}`;
  }
  const task = (of?: Run) =>
    of && !hasPrompt(entries, of) && <Said title={titleOf(of)} at={of.createdAt} text={of.prompt} />;

  return (
    <div className="timeline">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard */}
      <section className="panel" aria-label="Timeline" tabIndex={0} ref={scroller} onScroll={onScroll}>
        <div
          className="column entries"
          ref={content}
          onClickCapture={(event) => (event.target as Element).closest("summary") && letGo()}
        >
          {task(first)}
          {(events.hasEarlier || all.length > limit) && (
            <button
              type="button"
              className="button earlier"
              aria-busy={earlier.isPending}
              onClick={() => earlier.isPending || earlier.mutate()}
            >
              <HistoryIcon />
              Show earlier steps
            </button>
          )}
          <Problem error={earlier.error} />
          {agent.expiredAt ? (
            <Empty icon={HistoryIcon} title="This agent's history has expired">
              Its result and receipt are kept. To go on, start a new agent from its branch.
            </Empty>
          ) : (
            <Loaded query={events} what="the timeline">
              {() =>
                entries.map((entry, index) => (
                  <Fragment key={entry.id}>
                    {index > 0 && entries[index - 1]?.runId !== entry.runId && task(runOf(entry.runId))}
                    <Entry
                      entry={entry}
                      run={entry.type === "result" ? runOf(entry.runId) : undefined}
                      hasDiff={agent.role !== "queue"}
                      live={busy && entry.runId === run.id}
                    />
                  </Fragment>
                ))
              }
            </Loaded>
          )}
          {events.data && first !== run && entries.at(-1)?.runId !== run.id && task(run)}
          {busy && events.data && (
            <p className="note">
              <span className="mark accent">
                <span className="spinner" />
              </span>
              {sentence(run.phase)}…
            </p>
          )}
          <Attention agent={agent} run={run} />
        </div>
      </section>
      <div className="dock">
        <div className="column stack tight">
          {!following && (
            <button type="button" className="button to-end" onClick={toEnd}>
              <ArrowDownIcon />
              Latest
            </button>
          )}
          {events.data && events.error && (
            <p className="banner warn" role="status">
              Reconnecting. Nothing is lost: the timeline goes on where it stopped.
            </p>
          )}
          <Composer agent={agent} run={run} onSent={toEnd} />
        </div>
      </div>
    </div>
  );
}
