import { useState } from "react";
import { Link } from "wouter";
import { count, sentence } from "../lib/format";
import { Markdown } from "../ui/Markdown";
import { Row, Section } from "../ui/Section";
import { StatusBadge } from "../ui/Status";
import { Badge } from "../ui/Text";
import { DECISIONS } from "./looks";
import type { Project } from "./queries";

const AGENTS = 6;
const ROUNDS = 3;

/** The first few, and a button for the rest. */
function useFew<T>(all: T[], few: number) {
  const [open, setOpen] = useState(false);
  const toggle = all.length > few && (
    <button type="button" className="more" aria-expanded={open} onClick={() => setOpen(!open)}>
      {open ? "Show fewer" : `Show all ${all.length}`}
    </button>
  );
  return [open ? all : all.slice(0, few), toggle] as const;
}

export function Agents({ project }: { project: Project }) {
  const [agents, toggle] = useFew(project.agents, AGENTS);
  return (
    <Section
      title="Agents at work"
      action={project.plannerId && <Link href={`/agents/${project.plannerId}`}>The planner</Link>}
    >
      <div className="card">
        {agents.length === 0 && <p className="padded muted">No agent is at work.</p>}
        <ul className="records">
          {agents.map(({ id, name, role, task, phase, steps }) => (
            <Row
              key={id}
              title={<Link href={`/agents/${id}`}>{name}</Link>}
              note={[sentence(role), project.planned && task, role !== "queue" && count(steps, "step")]
                .filter(Boolean)
                .join(" · ")}
            >
              <Badge tone={phase === "paused" ? "warn" : phase === "queued" ? "plain" : "accent"}>
                {sentence(phase)}
              </Badge>
            </Row>
          ))}
        </ul>
        {toggle}
      </div>
    </Section>
  );
}

export function Rounds({ project }: { project: Project }) {
  const [rounds, toggle] = useFew([...project.rounds].reverse(), ROUNDS);
  return (
    <Section title="The judge's rounds">
      <div className="card">
        {rounds.length === 0 && <p className="padded muted">A judge looks at the branch after each round of work.</p>}
        <ul className="records">
          {rounds.map(({ number, agentId, decision, summary }) => (
            <li key={number}>
              <strong className="grow">
                <Link href={`/agents/${agentId}`}>Round {number}</Link>
              </strong>
              <StatusBadge look={DECISIONS[decision]} />
              <div className="whole-row">
                <Markdown text={summary} />
              </div>
            </li>
          ))}
        </ul>
        {toggle}
      </div>
    </Section>
  );
}
