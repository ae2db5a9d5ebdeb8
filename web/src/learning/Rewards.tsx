import { MortarBoardIcon, TrophyIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import type { Item } from "../api/types";
import { count, percent, repositoryName, sentence, signed } from "../lib/format";
import { useMe } from "../lib/page";
import { Figure } from "../ui/Chart";
import { FormButton, Remove } from "../ui/Dialog";
import { ActionButton, RepositoryField } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { Empty, Loaded, More } from "../ui/States";
import { Badge, Sentence, Time } from "../ui/Text";

type Learner = Item<"/v1/learning">;

const setEnabled = (repository: string, enabled: boolean) => api.PUT("/v1/learning", { body: { repository, enabled } });

export function Rewards({ repository }: { repository?: string }) {
  const { isAdmin } = useMe();
  const learners = usePages(
    ["learners", repository],
    (cursor) => api.GET("/v1/learning", { params: { query: { repository, cursor } } }),
    LIVE,
  );
  const optIn = isAdmin && (
    <FormButton
      label="Opt a repository in"
      title="Learn from a repository"
      about="It begins with the last 90 days. What it learns stays in this installation, and can be deleted."
      submit="Opt in"
      act={(form) => setEnabled(form.text("repository"), true)}
    >
      <RepositoryField defaultValue={repository} />
    </FormButton>
  );
  return (
    <Loaded query={learners} what="the learning">
      {(items) =>
        items.length ? (
          <>
            {items.map((each) => (
              <Repository key={each.repository} learner={each} />
            ))}
            <More pages={learners} />
            <div className="row">{optIn}</div>
            <Episodes repository={repository} />
          </>
        ) : (
          <Empty icon={MortarBoardIcon} title="No repository has opted in" action={optIn}>
            What people merge, fix and dismiss can teach Overnight when to speak, and which rules to keep.
          </Empty>
        )
      }
    </Loaded>
  );
}

function Repository({ learner }: { learner: Learner }) {
  const { repository, enabled, speaking, conduct, latestCycle: cycle } = learner;
  return (
    <Section
      title={repositoryName(repository)}
      about={enabled ? "Rewards of the last 30 days." : "Learning is off."}
      action={<Actions learner={learner} />}
    >
      <dl className="card figures">
        {speaking.map((each) => (
          <Figure
            key={each.skill}
            name={`${sentence(each.skill)}, ${each.version ? `version ${each.version}` : "prior"}`}
            value={signed(each.reward)}
            note={`${each.accepted} accepted, ${each.rejected} rejected, ${each.held} held back`}
          />
        ))}
        <Figure
          name="Agents"
          value={String(conduct.reduce((sum, each) => sum + each.agents, 0))}
          note="Watched for reward hacking"
        />
      </dl>
      {(cycle || conduct.length > 0) && (
        <ul className="card records">
          {conduct.map(
            ({ trade, model, version, adapter, agents, reward, asked, empty, broken, flagged, unproven }) => (
              <Row
                key={`${trade} ${model} ${version} ${adapter}`}
                title={`${count(agents, trade)} on ${model}${adapter ? ` with weights version ${adapter}` : ""}, ${version ? `rules version ${version}` : "no rules"}`}
                note={`Asked first ${percent(asked)} · empty ${percent(empty)} · broken calls ${percent(broken)} · flagged ${percent(flagged)} · unproven ${percent(unproven)}`}
              >
                {reward != null && <Badge>Mean {signed(reward)}</Badge>}
              </Row>
            ),
          )}
          {cycle && (
            <li>
              <div className="grow">
                <strong>
                  Latest cycle, <Time at={cycle.createdAt} />
                </strong>
                {[...cycle.notes, cycle.waitingFor ?? "", cycle.problem ?? ""].filter(Boolean).map((note) => (
                  <small key={note}>
                    <Sentence text={note} />
                  </small>
                ))}
              </div>
              <Badge tone={cycle.problem ? "bad" : "plain"}>
                {cycle.problem ? "Failed" : cycle.finishedAt && cycle.skipped ? "Skipped" : sentence(cycle.stage)}
              </Badge>
            </li>
          )}
        </ul>
      )}
    </Section>
  );
}

function Actions({ learner: { repository, enabled } }: { learner: Learner }) {
  const { isAdmin, mayWork } = useMe();
  return (
    <div className="row">
      {mayWork && enabled && (
        <ActionButton act={() => api.POST("/v1/learning/cycles", { body: { repository } })}>Run a cycle</ActionButton>
      )}
      {isAdmin && (
        <>
          <ActionButton look="quiet" act={() => setEnabled(repository, !enabled)}>
            {enabled ? "Turn off" : "Turn on"}
          </ActionButton>
          <Remove
            verb="Delete"
            name={`what ${repositoryName(repository)} has learned`}
            about="Its rewards, versions and rules go for good, and learning is turned off."
            act={() => api.DELETE("/v1/learning", { params: { query: { repository } } })}
          />
        </>
      )}
    </div>
  );
}

function Episodes({ repository }: { repository?: string }) {
  const episodes = usePages(
    ["episodes", repository],
    (cursor) => api.GET("/v1/learning/episodes", { params: { query: { repository, cursor } } }),
    LIVE,
  );
  return (
    <Section title="Rewards of agents" about="A late signal, such as a revert, revises one.">
      <Records
        query={episodes}
        what="rewards"
        icon={TrophyIcon}
        hint="Each cycle works them out."
        footer={<More pages={episodes} />}
      >
        {({ id, name, trade, signals, reward, revisions }) => (
          <Row
            key={id}
            title={<Link href={`/agents/${id}`}>{name}</Link>}
            note={[
              sentence(trade),
              ...Object.entries(signals).map(([signal, worth]) => `${sentence(signal)} ${signed(worth)}`),
              ...(revisions ? [count(revisions, "revision")] : []),
            ].join(" · ")}
          >
            {reward == null ? (
              <Badge>No signal</Badge>
            ) : (
              <Badge tone={reward > 0 ? "good" : "warn"}>{signed(reward)}</Badge>
            )}
          </Row>
        )}
      </Records>
    </Section>
  );
}
