import { FileDirectoryIcon, WorkflowIcon } from "@primer/octicons-react";
import { useMemo, useRef, useState } from "react";
import { useSearchParams } from "wouter";
import { whole } from "../lib/format";
import { useParameter } from "../lib/page";
import { Check } from "../ui/Fields";
import { Row, Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";
import { StatusBadge } from "../ui/Status";
import { hasEnded, type Member, memberFor, membersOf } from "./areas";
import { failuresOf, Graph, tallyOf } from "./Graph";
import { TASKS } from "./looks";
import { type Node, type Project, useGraph } from "./queries";
import { TaskDetails } from "./TaskDetails";

/** In an area with more members than this, those that have ended start folded away. */
const FOLD_BEYOND = 24;
const ROWS = 25;

export function Tasks({ project }: { project: Project }) {
  const graph = useGraph(project);
  const [task, setTask] = useParameter("task");
  return (
    <Section title="Tasks">
      <div className="card">
        <Loaded query={graph} what="the tasks">
          {({ nodes }) =>
            !project.planned ? (
              <List members={nodes} open={({ key }) => setTask(key)} />
            ) : nodes.length ? (
              <Browser nodes={nodes} />
            ) : (
              <Empty icon={WorkflowIcon} title={project.finishedAt ? "No task was planned" : "No tasks yet"}>
                {!project.finishedAt && "The planner reads the repository first."}
              </Empty>
            )
          }
        </Loaded>
      </div>
      {task && (
        <TaskDetails project={project} taskKey={task} nodes={graph.data?.nodes ?? []} onClose={() => setTask("")} />
      )}
    </Section>
  );
}

/** One area at a time. A search or a state looks through the areas within it too. */
function Browser({ nodes }: { nodes: Node[] }) {
  const [parameters, setParameters] = useSearchParams();
  const [, setTask] = useParameter("task");
  const [chosenView, setView] = useParameter("view");
  const [state, setState] = useParameter("state");
  const [words, setWords] = useState("");
  const [unfolded, setUnfolded] = useState<boolean>();
  const trail = useRef<HTMLElement>(null);

  const area = nodes.find((node) => node.area && node.key === parameters.get("area"))?.key ?? "";
  const members = useMemo(() => membersOf(nodes, area), [nodes, area]);
  const ended = members.filter(hasEnded).length;
  const showsEnded = unfolded ?? (members.length <= FOLD_BEYOND || ended === members.length);
  const wanted = words.trim().toLowerCase();
  const isSearch = Boolean(wanted || state);
  const shown = useMemo(() => {
    if (!isSearch) return showsEnded ? members : members.filter((member) => !hasEnded(member));
    return nodes.filter(
      (node) =>
        memberFor(area, node.key) &&
        (!state || node.state === state) &&
        `${node.key} ${node.title}`.toLowerCase().includes(wanted),
    );
  }, [nodes, members, area, showsEnded, isSearch, state, wanted]);
  const view = chosenView || (matchMedia("(max-width: 640px)").matches ? "list" : "graph");

  function enter(key: string) {
    // A step in the history, so that Back leaves the area.
    setParameters({ ...(key && { area: key }), ...(chosenView && { view }) });
    setWords("");
    setUnfolded(undefined);
    // The button that had the focus is about to go.
    trail.current?.focus();
  }
  const open = (member: Member) => (member.area ? enter(member.key) : setTask(member.key));
  const above = nodes.filter((node) => node.area && `${area}/`.startsWith(`${node.key}/`));

  return (
    <>
      <div className="row task-tools">
        <nav className="row grow trail" aria-label="Areas" tabIndex={-1} ref={trail}>
          {[{ key: "", title: "Whole project" }, ...above].map(({ key, title }) =>
            key === area ? (
              <strong key={key} aria-current="location">
                {title}
              </strong>
            ) : (
              <span key={key} className="muted">
                <button type="button" className="as-link" onClick={() => enter(key)}>
                  {title}
                </button>{" "}
                /
              </span>
            ),
          )}
          {area && (
            <button type="button" className="button quiet" aria-haspopup="dialog" onClick={() => setTask(area)}>
              About this area
            </button>
          )}
        </nav>
        {ended > 0 && !isSearch && (
          <Check
            label={`Show ${whole(ended)} landed or dropped`}
            checked={showsEnded}
            onChange={(event) => setUnfolded(event.target.checked)}
          />
        )}
        <div className="row task-filters">
          <input
            type="search"
            aria-label="Find a task"
            placeholder="Find a task"
            value={words}
            onChange={(event) => setWords(event.target.value)}
          />
          <select aria-label="Filter by state" value={state} onChange={(event) => setState(event.target.value)}>
            <option value="">Any state</option>
            {Object.entries(TASKS).map(([name, { label }]) => (
              <option key={name} value={name}>
                {label}
              </option>
            ))}
          </select>
          <select aria-label="View" value={view} onChange={(event) => setView(event.target.value)}>
            <option value="graph">Graph</option>
            <option value="list">List</option>
          </select>
        </div>
      </div>
      {shown.length === 0 ? (
        <p className="padded muted">
          {isSearch ? "No task here matches." : ended ? "Every task here has ended." : "This area has no tasks yet."}
        </p>
      ) : view === "graph" ? (
        <Graph key={area} members={shown} open={open} />
      ) : (
        <List key={area} members={shown} open={open} />
      )}
    </>
  );
}

function List({ members, open }: { members: Member[]; open: (member: Member) => void }) {
  const [limit, setLimit] = useState(ROWS);
  const after = ({ after: keys }: Member) =>
    keys.length > 0 && `after ${keys.slice(0, 3).join(", ")}${keys.length > 3 ? ` and ${keys.length - 3} more` : ""}`;
  return (
    <>
      <ul className="records">
        {members.slice(0, limit).map((member) => (
          <Row
            key={member.key}
            title={
              <button type="button" className="as-link" onClick={() => open(member)}>
                {member.area && <FileDirectoryIcon size={14} aria-label="Area" />} {member.title}
              </button>
            }
            note={[member.key, tallyOf(member), failuresOf(member), after(member)].filter(Boolean).join(" · ")}
          >
            <StatusBadge look={TASKS[member.state]} />
          </Row>
        ))}
      </ul>
      {members.length > limit && (
        <button type="button" className="more" onClick={() => setLimit(limit + 4 * ROWS)}>
          Show more, of {whole(members.length)}
        </button>
      )}
    </>
  );
}
