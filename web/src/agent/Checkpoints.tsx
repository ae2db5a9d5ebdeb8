import { BookmarkIcon, PencilIcon, RepoForkedIcon } from "@primer/octicons-react";
import { useLocation } from "wouter";
import { api, body } from "../api/client";
import { once, usePages } from "../api/queries";
import type { Agent, Checkpoint } from "../api/types";
import { whole } from "../lib/format";
import { type Fields, modelAndBudget } from "../lib/forms";
import { useMe } from "../lib/page";
import { FormButton } from "../ui/Dialog";
import { BudgetField, ModelField, TextField } from "../ui/Fields";
import { Markdown } from "../ui/Markdown";
import { Empty, Loaded, More } from "../ui/States";
import { Time } from "../ui/Text";

const SOURCES = { model: "The model's summary", log: "Made from the log", end: "End of a run" };

export function Checkpoints({ agent }: { agent: Agent }) {
  const pages = usePages(["agent", agent.id, "checkpoints"], (cursor) =>
    api.GET("/v1/agents/{agentId}/checkpoints", { params: { path: { agentId: agent.id }, query: { cursor } } }),
  );
  return (
    <>
      <Loaded query={pages} what="the checkpoints">
        {(items) =>
          items.length ? (
            items.map((item) => <Card key={item.number} agent={agent} checkpoint={item} />)
          ) : (
            <Empty icon={BookmarkIcon} title="No checkpoints yet">
              One is made at each summary and at the end of each run. You can correct it
              {!agent.projectId && ", or fork a new agent from it"}.
            </Empty>
          )
        }
      </Loaded>
      <More pages={pages} />
    </>
  );
}

function Card({ agent, checkpoint }: { agent: Agent; checkpoint: Checkpoint }) {
  const { mayWork } = useMe();
  const [, navigate] = useLocation();
  const { number } = checkpoint;
  const params = { path: { agentId: agent.id, number } };
  async function fork(form: Fields) {
    const text = form.optional("prompt");
    const wish = { prompt: text ? { text } : undefined, ...modelAndBudget(form) };
    const made = await once([params, wish], (headers) =>
      body(api.POST("/v1/agents/{agentId}/checkpoints/{number}/fork", { params, body: wish, headers })),
    );
    navigate(`/agents/${made.agent.id}`);
  }
  return (
    <article className="card padded stack" aria-label={`Checkpoint ${number}`}>
      <header className="row">
        <div className="grow">
          <h2>Checkpoint {number}</h2>
          <small>
            {SOURCES[checkpoint.source]} · step {whole(checkpoint.step)} · <Time at={checkpoint.createdAt} />
          </small>
        </div>
        {mayWork && (
          <div className="row">
            <FormButton
              label={
                <>
                  <PencilIcon />
                  Correct
                </>
              }
              wide
              title={`Correct checkpoint ${number}`}
              about="An agent that works from this summary gets the new text at its next step."
              submit="Save"
              act={(form) =>
                api.PATCH("/v1/agents/{agentId}/checkpoints/{number}", {
                  params,
                  body: { summary: form.raw("summary") },
                })
              }
            >
              <TextField
                label="Summary"
                name="summary"
                rows={14}
                required
                maxLength={20_000}
                defaultValue={checkpoint.summary}
              />
            </FormButton>
            {!agent.projectId && (
              <FormButton
                label={
                  <>
                    <RepoForkedIcon />
                    Fork
                  </>
                }
                title={`Fork from checkpoint ${number}`}
                about="A new agent starts from these files and this summary, on a branch of its own."
                submit="Start the fork"
                act={fork}
              >
                <TextField label="What should it do?" name="prompt" placeholder="Go on with the task" />
                <div className="pairs">
                  <ModelField placeholder={agent.model.id} />
                  <BudgetField />
                </div>
              </FormButton>
            )}
          </div>
        )}
      </header>
      <Markdown text={checkpoint.summary} />
      {checkpoint.original != null && (
        <details className="muted">
          <summary>Corrected by {checkpoint.correctedBy}. Show the original</summary>
          <Markdown text={checkpoint.original} />
        </details>
      )}
    </article>
  );
}
