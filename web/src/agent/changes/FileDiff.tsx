import { ChevronRightIcon } from "@primer/octicons-react";
import { type ReactNode, useMemo, useRef, useState } from "react";
import { type ChangeData, Decoration, Diff, type GutterOptions, getChangeKey, Hunk, parseDiff } from "react-diff-view";
import type { ChangedFile } from "../../api/types";
import { sentence } from "../../lib/format";
import { fields } from "../../lib/forms";
import { TextField } from "../../ui/Fields";
import { Badge } from "../../ui/Text";
import { type Comment, isOn, type Line } from "./comments";
import { highlight } from "./highlight";

type Props = { file: ChangedFile; comments: Comment[]; setComments?: (comments: Comment[]) => void };

export function Stat({ additions, deletions }: { additions: number; deletions: number }) {
  return (
    <span className="stat mono">
      <span className="ink good">+{additions}</span> <span className="ink bad">−{deletions}</span>
    </span>
  );
}

export function FileDiff({ startsOpen, ...props }: Props & { startsOpen: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  const { file } = props;
  return (
    <details className="card file" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRightIcon className="chevron" />
        <span className="mono grow">
          {file.oldPath && file.oldPath !== file.path && `${file.oldPath} → `}
          {file.path}
        </span>
        {file.status !== "modified" && <Badge>{sentence(file.status)}</Badge>}
        <Stat additions={file.additions} deletions={file.deletions} />
      </summary>
      {open && <Lines {...props} />}
    </details>
  );
}

/** Under a header of our own, since the parser stumbles over unusual file names. */
function hunksOf(patch: string) {
  const start = patch.search(/^@@ /m);
  return start < 0
    ? []
    : (parseDiff(`diff --git a/f b/f\nindex 1..2 100644\n--- a/f\n+++ b/f\n${patch.slice(start)}`)[0]?.hunks ?? []);
}

function Lines({ file, comments, setComments }: Props) {
  const [editing, setEditing] = useState<string>();
  const opener = useRef<HTMLElement>(null);
  const hunks = useMemo(() => hunksOf(file.patch ?? ""), [file.patch]);
  const tokens = useMemo(() => highlight(file.path, hunks), [file.path, hunks]);
  if (!hunks.length)
    return <p className="muted padded">No lines to show: the file is binary, too large, empty or only moved.</p>;

  const lineOf = (change: ChangeData): Line => ({
    path: file.path,
    key: getChangeKey(change),
    number: change.type === "normal" ? change.newLineNumber : change.lineNumber,
    removed: change.type === "delete",
    code: change.content,
  });

  function keep(line: Line, text?: string) {
    setComments?.([...comments.filter((comment) => !isOn(comment, line)), ...(text ? [{ ...line, text }] : [])]);
  }

  function finish(line: Line, text?: string) {
    keep(line, text);
    setEditing(undefined);
    opener.current?.focus();
  }

  const widgets: Record<string, ReactNode> = {};
  for (const line of hunks.flatMap((hunk) => hunk.changes.map(lineOf))) {
    const text = comments.find((comment) => isOn(comment, line))?.text;
    if (editing === line.key) {
      widgets[line.key] = <Editor line={line} text={text} keep={keep} finish={finish} />;
    } else if (text) {
      widgets[line.key] = (
        <div className="comment row">
          <p className="verbatim grow">{text}</p>
          <button type="button" className="button quiet" onClick={() => setEditing(line.key)}>
            Edit
          </button>
          <button type="button" className="button quiet" onClick={() => finish(line)}>
            Remove
          </button>
        </div>
      );
    }
  }

  function gutter({ change, side, renderDefault }: GutterOptions) {
    const line = lineOf(change);
    if (!setComments || line.removed !== (side === "old")) return renderDefault();
    return (
      <button
        type="button"
        aria-label={`Comment on ${line.removed ? "removed " : ""}line ${line.number}`}
        // Tab visits the changed lines only.
        tabIndex={change.type === "normal" ? -1 : 0}
        onClick={(event) => {
          opener.current = event.currentTarget;
          setEditing(line.key);
        }}
      >
        {line.number}
      </button>
    );
  }

  return (
    <Diff viewType="unified" diffType="modify" hunks={hunks} tokens={tokens} widgets={widgets} renderGutter={gutter}>
      {(all) =>
        all.flatMap((hunk) => [
          <Decoration key={`at ${hunk.content}`}>{hunk.content}</Decoration>,
          <Hunk key={hunk.content} hunk={hunk} />,
        ])
      }
    </Diff>
  );
}

type Save = (line: Line, text?: string) => void;

/** What is typed is kept at once, so that moving to another line or tab loses nothing. */
function Editor({ line, text, keep, finish }: { line: Line; text?: string; keep: Save; finish: Save }) {
  const [before] = useState(text);
  return (
    <form
      className="comment stack tight"
      onKeyDown={(event) => event.key === "Escape" && finish(line, before)}
      onChange={(event) => keep(line, fields(event.currentTarget).text("comment"))}
      onSubmit={(event) => {
        event.preventDefault();
        finish(line, fields(event.currentTarget).text("comment"));
      }}
    >
      <TextField
        label={`Your comment on line ${line.number}`}
        name="comment"
        defaultValue={before}
        required
        autoFocus
      />
      <div className="row end">
        <button type="button" className="button" onClick={() => finish(line, before)}>
          Cancel
        </button>
        <button type="submit" className="button primary">
          Add comment
        </button>
      </div>
    </form>
  );
}
