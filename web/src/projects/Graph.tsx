import { FileDirectoryIcon } from "@primer/octicons-react";
import { type CSSProperties, useMemo, useState } from "react";
import { whole } from "../lib/format";
import { StatusIcon } from "../ui/Status";
import { drawable, type Member } from "./areas";
import { arrange, BOX } from "./layout";
import { TASKS } from "./looks";

export function tallyOf({ tally }: Member) {
  return tally?.total ? `${whole(tally.landed)} of ${whole(tally.total)}` : "";
}

export const failuresOf = ({ tally }: Member) => (tally?.failed ? `${whole(tally.failed)} failed` : "");

export function Graph({ members, open }: { members: Member[]; open: (member: Member) => void }) {
  const [pointed, setPointed] = useState<string>();
  const { drawn, links } = useMemo(() => drawable(members), [members]);
  // Most changes are of state alone, and need no new layout.
  const shape = JSON.stringify(links);
  const { size, corners, curves } = useMemo(() => arrange(JSON.parse(shape)), [shape]);
  const loose = drawn.filter(({ key }) => !corners.has(key));

  const box = (member: Member, style: CSSProperties) => {
    const look = TASKS[member.state];
    return (
      <button
        key={member.key}
        type="button"
        className={`task ${look.tone}`}
        style={style}
        title={`${member.key}: ${member.title}`}
        onClick={() => open(member)}
        onPointerEnter={() => setPointed(member.key)}
        onPointerLeave={() => setPointed(undefined)}
        onFocus={() => setPointed(member.key)}
        onBlur={() => setPointed(undefined)}
      >
        <strong>
          {member.area && <FileDirectoryIcon size={14} aria-label="Area" />}
          <span className="clip">{member.title}</span>
          {failuresOf(member) && <span className="ink bad">{failuresOf(member)}</span>}
        </strong>
        <small>
          <StatusIcon look={look} />
          <span className="clip">{[look.label, tallyOf(member)].filter(Boolean).join(" · ")}</span>
        </small>
      </button>
    );
  };

  return (
    <>
      <div className="graph stack">
        {links.length > 0 && (
          <div className="graph-linked" style={size}>
            <svg {...size} aria-hidden="true">
              <marker
                id="arrow"
                viewBox="0 0 8 8"
                refX="8"
                refY="4"
                markerWidth="7"
                markerHeight="7"
                markerUnits="userSpaceOnUse"
                orient="auto"
              >
                <path d="M0 0L8 4L0 8z" />
              </marker>
              {curves.map(({ before, after, path }) => (
                <path
                  key={`${before} ${after}`}
                  className={pointed === before || pointed === after ? "link pointed" : "link"}
                  d={path}
                  markerEnd="url(#arrow)"
                />
              ))}
            </svg>
            {drawn.map((member) => corners.has(member.key) && box(member, { ...BOX, ...corners.get(member.key) }))}
          </div>
        )}
        {loose.length > 0 && (
          <div className="graph-loose">{loose.map((member) => box(member, { height: BOX.height }))}</div>
        )}
      </div>
      {drawn.length < members.length && (
        <p className="graph-note muted">
          {whole(drawn.length)} of {whole(members.length)} are drawn: those in trouble or under way, and the next. The
          list has them all.
        </p>
      )}
    </>
  );
}
