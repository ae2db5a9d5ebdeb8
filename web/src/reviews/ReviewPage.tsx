import { GitPullRequestIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { ofAgent, POLL_MS, useGet } from "../api/queries";
import type { Review } from "../api/types";
import { count, money, repositoryName, sentence, whole } from "../lib/format";
import { useMe, useTitle } from "../lib/page";
import { Markdown } from "../ui/Markdown";
import { Section } from "../ui/Section";
import { Loaded } from "../ui/States";
import { StatusBadge } from "../ui/Status";
import { Output, Outside, Sentence, Time } from "../ui/Text";
import { FindingCard, FixButton } from "./Finding";
import { lookOfReview, openFindings } from "./looks";

export default function ReviewPage({ id }: { id: string }) {
  const found = useGet(["review", id], () => api.GET("/v1/reviews/{agentId}", ofAgent(id)), {
    refetchInterval: POLL_MS,
  });
  useTitle(found.data?.name ?? "Review");
  return (
    <div className="page">
      <Loaded query={found} what="the review" rows={6}>
        {(review) => <Account review={review} />}
      </Loaded>
    </div>
  );
}

function Account({ review }: { review: Review }) {
  const { mayWork } = useMe();
  const open = openFindings(review);
  const range = `${review.base.slice(0, 7)}..${review.head.slice(0, 7)}`;
  const cost = review.usage.steps ? money(review.usage.costUsd) : "No model needed";
  const facts = [repositoryName(review.repository), range, `${review.model.id} (${review.strategy})`];
  return (
    <>
      <header className="stack tight">
        <h1 className="verbatim">{review.name}</h1>
        <p className="muted">
          {[...facts, ...(review.conclusion === "running" ? [] : [cost])].join(" · ")} · <Time at={review.createdAt} />
          {review.prUrl && review.silent && " · Not posted"}
        </p>
        <div className="row">
          <span role="status" aria-label="State" className="grow">
            <StatusBadge look={lookOfReview(review)} />
          </span>
          {review.prUrl && (
            <Outside href={review.prUrl} className="button">
              <GitPullRequestIcon />
              Pull request
            </Outside>
          )}
          <Link href={`/agents/${review.id}`} className="button">
            Steps
          </Link>
          {mayWork && open.length > 1 && <FixButton reviewId={review.id} ids={[]} label="Fix all" />}
        </div>
      </header>
      {review.problem && (
        <section className="callout stack tight bad" aria-label="Problem">
          <h2>It did not read everything</h2>
          <p className="verbatim">
            <Sentence text={review.problem} />
          </p>
        </section>
      )}
      {review.summary && <Markdown text={review.summary} />}
      {[...open, ...review.findings.filter((each) => !open.includes(each))].map((each) => (
        <FindingCard key={each.id} finding={each} />
      ))}
      {review.notReadTotal > 0 && (
        <Section
          title="Not read"
          about={`${count(review.notReadTotal, "file")}${review.notReadTotal > review.notRead.length ? `; the first ${whole(review.notRead.length)}` : ""}`}
        >
          <Output
            label="Files"
            text={review.notRead.map((each) => `${sentence(each.reason)}: ${each.path}`).join("\n")}
          />
        </Section>
      )}
    </>
  );
}
