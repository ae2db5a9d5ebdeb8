import { InboxIcon } from "@primer/octicons-react";
import { Link, useLocation } from "wouter";
import { api, body } from "../api/client";
import { LIVE, usePages } from "../api/queries";
import { count, repositoryName } from "../lib/format";
import type { Fields } from "../lib/forms";
import { useMe, useParameter, useTitle } from "../lib/page";
import { FormButton } from "../ui/Dialog";
import { Check, Field, RepositoryField, RepositoryFilter } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { More, Problem } from "../ui/States";
import { StatusBadge } from "../ui/Status";
import { Time } from "../ui/Text";
import { Gist, STATES, type Triage } from "./looks";

const ISSUE = /^(https?:\/\/[^/]+\/.+\/.+?)\/issues\/(\d+)/;

export default function Inbox() {
  useTitle("Triage");
  const { mayWork } = useMe();
  const [chosen, setRepository] = useParameter("repository");
  const [only, setOnly] = useParameter("state");
  const [closed, setClosed] = useParameter("closed");
  const repository = chosen || undefined;
  const state = Object.hasOwn(STATES, only) ? (only as Triage["state"]) : undefined;
  const issues = usePages(
    ["triage", repository, state, closed],
    (cursor) => api.GET("/v1/triage", { params: { query: { repository, state, closed: Boolean(closed), cursor } } }),
    LIVE,
  );
  const backlogs = usePages(
    ["backlogs", repository],
    (cursor) => api.GET("/v1/triage/backlogs", { params: { query: { repository, unfinished: true, cursor } } }),
    LIVE,
  );
  const filters = (
    <>
      <Check
        label="Closed too"
        checked={Boolean(closed)}
        onChange={(event) => setClosed(event.target.checked ? "1" : "")}
      />
      <select aria-label="Filter by state" value={state ?? ""} onChange={(event) => setOnly(event.target.value)}>
        <option value="">Any state</option>
        {Object.entries(STATES).map(([value, { label }]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
    </>
  );
  return (
    <div className="page">
      <div className="row">
        <h1 className="grow">Triage</h1>
        <RepositoryFilter value={chosen} onChange={setRepository} />
        {mayWork && <NewTriage />}
      </div>
      {backlogs.data?.map(({ repository, listing, waiting, problem }) => {
        const name = repositoryName(repository);
        if (problem) return <Problem key={repository} error={{ message: `${name}: ${problem}` }} />;
        return (
          (listing || waiting > 0) && (
            <p key={repository} role="status" className="muted">
              {name}: {listing ? "reading its issues" : `${count(waiting, "issue")} to go`}.
            </p>
          )
        );
      })}
      <More pages={backlogs} />
      <Section title="Inbox" action={filters}>
        <Records
          query={issues}
          what="issues"
          icon={InboxIcon}
          hint="Triage an issue or a whole backlog, or have a repository's new issues triaged as they open."
          footer={<More pages={issues} />}
        >
          {(each) => (
            <Row
              key={each.id}
              title={<Link href={`/triage/${each.id}`}>{each.title}</Link>}
              note={
                <>
                  {repositoryName(each.repository)} #{each.number} · {!each.isOpen && "closed · "}
                  <Time at={each.createdAt} />
                </>
              }
            >
              <Gist triage={each} />
              <StatusBadge look={STATES[each.state]} />
            </Row>
          )}
        </Records>
      </Section>
    </div>
  );
}

function NewTriage() {
  const [, navigate] = useLocation();
  async function start(form: Fields) {
    const address = form.text("repository");
    const [, repo, number] = ISSUE.exec(address) ?? [];
    if (!repo) return api.POST("/v1/triage/backlogs", { body: { repo: address, limit: form.number("limit") ?? 100 } });
    const triage = await body(api.POST("/v1/triage", { body: { repo, number: Number(number) } }));
    navigate(`/triage/${triage.id}`);
  }
  return (
    <FormButton label="Triage issues" look="primary" title="Triage an issue or a backlog" submit="Triage" act={start}>
      <RepositoryField label="Repository or issue" placeholder="Its URL on the forge" />
      <Field
        label="At most"
        hint="Of a backlog, the latest open issues that have no triage yet."
        name="limit"
        type="number"
        min="1"
        max="5000"
        placeholder="100"
      />
    </FormButton>
  );
}
