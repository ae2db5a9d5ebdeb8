import {
  BugIcon,
  CheckIcon,
  ChecklistIcon,
  ChevronRightIcon,
  FileAddedIcon,
  FileIcon,
  HistoryIcon,
  type Icon,
  NoteIcon,
  PencilIcon,
  QuestionIcon,
  SearchIcon,
  TerminalIcon,
  ToolsIcon,
} from "@primer/octicons-react";
import { useState } from "react";
import { withoutMarks } from "../lib/format";
import { Output } from "../ui/Text";
import type { Call } from "./events";

/** A tool's picture, its verb, and the argument that says most about a call. */
const TOOLS = new Map<string, [Icon, string, string?]>([
  ["bash", [TerminalIcon, "", "command"]],
  ["read", [FileIcon, "Read", "path"]],
  ["write", [FileAddedIcon, "Write", "path"]],
  ["edit", [PencilIcon, "Edit", "path"]],
  ["sketch", [PencilIcon, "Sketch", "path"]],
  ["search", [SearchIcon, "Search", "query"]],
  ["recall", [HistoryIcon, "Recall", "query"]],
  ["note", [NoteIcon, "Note", "text"]],
  ["ask", [QuestionIcon, "Ask", "question"]],
  ["plan", [ChecklistIcon, "Update the plan"]],
  ["report", [BugIcon, "Report", "title"]],
  ["finish", [CheckIcon, "Finish"]],
]);
const PROSE = ["note", "ask", "report"];

function asText(value: unknown) {
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) return value.join("\n");
  return typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
}

export function ToolCall({ call, live }: { call: Call; live: boolean }) {
  const [open, setOpen] = useState(false);
  const [Picture, verb, main] = TOOLS.get(call.name) ?? [ToolsIcon, call.name];
  const isProse = PROSE.includes(call.name);
  const running = call.status === "running";
  const subject = main ? asText(call.args[main]) : "";
  const shown = Object.entries(call.args).filter(
    ([name]) => name !== main || subject.length > 40 || subject.includes("\n"),
  );
  return (
    <details className="call" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {running && live ? (
          <span className="mark accent">
            <span className="spinner" />
          </span>
        ) : (
          <Picture />
        )}
        {verb && <span className="verb">{verb}</span>}
        <span className={isProse ? "clip subject" : "clip subject mono"}>
          {(isProse ? withoutMarks(subject) : subject).slice(0, 300) || (!verb && call.name)}
        </span>
        {call.isError && <span className="ink bad">Failed</span>}
        {running && !live && <span>Stopped</span>}
        <ChevronRightIcon className="chevron" />
      </summary>
      {open && (
        <div className="stack tight">
          {shown.map(([name, value]) => (
            <div key={name}>
              <small>{name}</small>
              <Output label={name} text={asText(value)} />
            </div>
          ))}
          {call.truncated && <small>Long arguments are cut short here. The tool got all of them.</small>}
          <div>
            {shown.length > 0 && <small>result</small>}
            <Output label="Output" text={running ? "No output yet." : call.result || "No output."} />
          </div>
        </div>
      )}
    </details>
  );
}
