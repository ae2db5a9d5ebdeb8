import { FileDiffIcon } from "@primer/octicons-react";
import "react-diff-view/style/index.css";
import { useLocation } from "wouter";
import { api, hasCode } from "../../api/client";
import { ofAgent, tell, useGet } from "../../api/queries";
import type { Agent, Run } from "../../api/types";
import { count } from "../../lib/format";
import { useMe } from "../../lib/page";
import { useStored } from "../../lib/stored";
import { ActionButton } from "../../ui/Fields";
import { Empty, Loaded } from "../../ui/States";
import "./changes.css";
import { asFollowUp, type Comment } from "./comments";
import { FileDiff, Stat } from "./FileDiff";

/** Files start open until they add up to this many changed lines. */
const OPEN_LINES = 1500;

export default function Changes({ agent, run }: { agent: Agent; run: Run }) {
  const [, navigate] = useLocation();
  const mayComment = useMe().mayWork && agent.role === "coder" && agent.status !== "ARCHIVED";
  const [comments, setComments] = useStored<Comment[]>("sessionStorage", `comments.${agent.id}`, []);
  const diff = useGet(["agent", agent.id, "diff"], () => api.GET("/v1/agents/{agentId}/diff", ofAgent(agent.id)));
  if (hasCode(diff.error, "patch_not_found") || diff.data?.files.length === 0) {
    return (
      <Empty icon={FileDiffIcon} title={run.phase === "done" ? "Nothing was changed" : "No changes saved yet"}>
        {run.phase === "done"
          ? `The timeline says why. ${agent.role === "coder" ? "A follow-up can ask for a change." : ""}`
          : "The diff appears when the agent finishes or pauses. Until then, its edits are in the timeline."}
      </Empty>
    );
  }
  async function send() {
    await tell(agent.id, { text: asFollowUp(comments) });
    setComments([]);
    navigate(`/agents/${agent.id}`);
  }
  return (
    <Loaded query={diff} what="the changes">
      {({ files, filesLeftOut }) => {
        const sum = (side: "additions" | "deletions") => files.reduce((total, file) => total + file[side], 0);
        let lines = 0;
        return (
          <>
            <div className="row">
              <strong>{count(files.length + filesLeftOut, "file")} changed</strong>
              <Stat additions={sum("additions")} deletions={sum("deletions")} />
              <span className="grow" />
              <span className="muted">
                {run.phase !== "done" && "As last saved. "}
                {mayComment && "Select a line's number to comment."}
              </span>
            </div>
            {files.map((file) => {
              lines += Math.min(file.additions + file.deletions, OPEN_LINES / 2);
              const open = lines <= OPEN_LINES && file.additions + file.deletions <= OPEN_LINES / 2;
              return (
                <FileDiff
                  key={file.path}
                  file={file}
                  startsOpen={open}
                  comments={comments}
                  setComments={mayComment ? setComments : undefined}
                />
              );
            })}
            {filesLeftOut > 0 && (
              <p className="muted">{count(filesLeftOut, "more file")} did not fit here. The branch has them all.</p>
            )}
            {mayComment && comments.length > 0 && (
              <div className="card padded row review">
                <strong className="grow">{count(comments.length, "comment")}, not sent yet</strong>
                <button type="button" className="button quiet" onClick={() => setComments([])}>
                  Discard
                </button>
                <ActionButton look="primary" act={send}>
                  Send to the agent
                </ActionButton>
              </div>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
