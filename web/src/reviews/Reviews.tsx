import { BugIcon, CodeReviewIcon } from "@primer/octicons-react";
import { Link, useLocation } from "wouter";
import { api, body } from "../api/client";
import { LIVE, once, useGet, usePages } from "../api/queries";
import type { Got } from "../api/types";
import { count, money, percent, repositoryName, whole } from "../lib/format";
import type { Fields } from "../lib/forms";
import { useMe, useParameter, useTitle } from "../lib/page";
import { Figure } from "../ui/Chart";
import { FormButton } from "../ui/Dialog";
import { Check, Field, RepositoryField, RepositoryFilter } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { Loaded, More } from "../ui/States";
import { StatusBadge } from "../ui/Status";
import { Time } from "../ui/Text";
import { Labels } from "./Finding";
import { lookOfReview } from "./looks";

type Figures = Got<"/v1/insights/reviews">;

const PAGE = 10;
const PULL = /^https?:\/\/[^/]+\/.+\/.+\/pulls?\/\d+/;

export default function Reviews() {
  useTitle("Reviews");
  const { mayWork } = useMe();
  const [chosen, setRepository] = useParameter("repository");
  const [only, setOnly] = useParameter("state");
  const [repository, state] = [chosen || undefined, only === "open" ? only : undefined] as const;
  const figures = useGet(
    ["review figures", repository],
    () => api.GET("/v1/insights/reviews", { params: { query: { repository } } }),
    LIVE,
  );
  const reviews = usePages(
    ["reviews", repository],
    (cursor) => api.GET("/v1/reviews", { params: { query: { repository, cursor, limit: PAGE } } }),
    LIVE,
  );
  const findings = usePages(
    ["findings", repository, state],
    (cursor) => api.GET("/v1/findings", { params: { query: { repository, state, cursor, limit: PAGE } } }),
    LIVE,
  );
  const filter = (
    <Check
      label="Only open"
      checked={Boolean(state)}
      onChange={(event) => setOnly(event.target.checked ? "open" : "")}
    />
  );
  return (
    <div className="page">
      <div className="row">
        <h1 className="grow">Reviews</h1>
        <RepositoryFilter value={chosen} onChange={setRepository} />
        {mayWork && <NewReview />}
      </div>
      <Loaded query={figures} what="the figures" rows={1}>
        {(data) => <Rates figures={data} />}
      </Loaded>
      <Section title="Findings" action={filter}>
        <Records
          query={findings}
          what={state ? "open findings" : "findings"}
          icon={BugIcon}
          hint="Bugs that reviews find are listed here, with what became of them."
          footer={<More pages={findings} />}
        >
          {(each) => (
            <Row
              key={each.id}
              title={<Link href={`/reviews/${each.reviewId}`}>{each.title}</Link>}
              note={
                <>
                  {repositoryName(each.repository)} · {each.path}:{each.line} · <Time at={each.createdAt} />
                </>
              }
            >
              <Labels finding={each} />
            </Row>
          )}
        </Records>
      </Section>
      <Section title="Latest reviews">
        <Records
          query={reviews}
          what="reviews"
          icon={CodeReviewIcon}
          hint="Pull requests on a connected forge are reviewed as they open. You can also review any branch."
          footer={<More pages={reviews} />}
        >
          {(each) => (
            <Row
              key={each.id}
              title={<Link href={`/reviews/${each.id}`}>{each.name}</Link>}
              note={
                <>
                  {repositoryName(each.repository)} · {each.head.slice(0, 7)} · <Time at={each.createdAt} />
                </>
              }
            >
              <StatusBadge look={lookOfReview(each)} />
            </Row>
          )}
        </Records>
      </Section>
    </div>
  );
}

function Rates({ figures }: { figures: Figures }) {
  const rate = (name: string, { fixed, dismissed, reacted, ignored, resolutionRate }: Figures["all"]) => (
    <Figure
      name={name}
      value={resolutionRate == null ? "–" : percent(resolutionRate)}
      note={
        resolutionRate == null
          ? "Known once pull requests merge"
          : `${whole(fixed)} fixed, ${whole(dismissed)} dismissed, ${whole(reacted)} reacted to, ${whole(ignored)} ignored`
      }
    />
  );
  return (
    <dl className="card figures">
      {rate("Resolution rate", figures.all)}
      {rate("Of those reproduced", figures.ofReproduced)}
      <Figure
        name="Findings in 30 days"
        value={whole(figures.findings)}
        note={`${whole(figures.reproduced)} reproduced`}
      />
      <Figure name="Spent in 30 days" value={money(figures.costUsd)} note={count(figures.reviews, "review")} />
    </dl>
  );
}

function NewReview() {
  const [, navigate] = useLocation();
  async function start(form: Fields) {
    const [address, base, head] = [form.text("repository"), form.optional("base"), form.optional("head")];
    const wish = {
      [PULL.test(address) ? "prUrl" : "repo"]: address,
      base,
      head,
      post: form.checked("post"),
      focus: "",
    };
    const review = await body(once(wish, (headers) => api.POST("/v1/reviews", { body: wish, headers })));
    navigate(`/reviews/${review.id}`);
  }
  return (
    <FormButton label="New review" look="primary" title="Review a change" submit="Review" act={start}>
      <RepositoryField label="Repository or pull request" />
      <div className="pairs">
        <Field label="Base" name="base" placeholder="The default branch" />
        <Field label="Head" name="head" placeholder="A branch or commit" />
      </div>
      <Check label="Comment on the pull request" name="post" />
    </FormButton>
  );
}
