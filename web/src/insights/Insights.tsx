import { CheckCircleIcon, GraphIcon, SmileyIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { useGet } from "../api/queries";
import type { Got, Verdict } from "../api/types";
import { count, duration, money, percent, repositoryName, sentence, whole } from "../lib/format";
import { useParameter, useTitle } from "../lib/page";
import { Chart, Figure } from "../ui/Chart";
import { RepositoryFilter } from "../ui/Fields";
import { Meter, Row, Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";
import { VERDICTS } from "../ui/Status";
import { Badge, Sentence, type Tone } from "../ui/Text";
import { InsightTabs } from "./InsightTabs";

type Report = Got<"/v1/insights">;

const PERIODS = [7, 30, 90, 365];
const REMEDIES: Record<string, string> = {
  flaky_test: "Mend it or set it apart: it costs retries",
  slow_check: "Every run waits for it",
  refused_host: "An admin can allow it in the settings",
  setup_failed: "Its log is in the settings, under Environments",
};
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const DAY_MS = 86_400_000;

export default function Insights() {
  useTitle("Insights");
  const [period, setPeriod] = useParameter("days");
  const [repository, setRepository] = useParameter("repository");
  const query = { days: PERIODS.find((days) => String(days) === period) ?? 30, repository: repository || undefined };
  const insights = useGet(["insights", query], () => api.GET("/v1/insights", { params: { query } }), { keep: true });
  return (
    <div className="page">
      <div className="row">
        <h1 className="grow">Insights</h1>
        <div className="row">
          <RepositoryFilter value={repository} onChange={setRepository} />
          <select aria-label="Period" value={query.days} onChange={(event) => setPeriod(event.target.value)}>
            {PERIODS.map((days) => (
              <option key={days} value={days}>
                Last {days} days
              </option>
            ))}
          </select>
        </div>
      </div>
      <InsightTabs current="" repository={repository} />
      <Loaded query={insights} what="the insights" rows={6}>
        {(report) =>
          report.opened ||
          report.costUsd ||
          report.verdicts.length ||
          report.failures.length ||
          report.friction.length ? (
            <>
              <Outcomes report={report} />
              <Obstacles report={report} />
            </>
          ) : (
            <Empty
              icon={GraphIcon}
              title="Nothing to report for this period"
              action={
                <Link href="/" className="button">
                  Go to the agents
                </Link>
              }
            >
              Once agents finish, this shows what gets merged, what it costs, and what slows them down.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}

function Outcomes({ report }: { report: Report }) {
  const { opened, merged, mergedAfterEdits, closed, reverted, mergeRate, costPerMergeUsd, medianHoursToMerge } = report;
  const ended = merged + closed + reverted;
  return (
    <>
      <dl className="card figures">
        <Figure
          name="Merge rate"
          value={mergeRate == null ? "–" : percent(mergeRate)}
          note={ended ? `${whole(merged)} of ${whole(ended)} that ended` : "None has ended"}
        />
        <Figure
          name="Cost per merge"
          value={costPerMergeUsd == null ? "–" : money(costPerMergeUsd)}
          note="Unmerged work included"
        />
        <Figure
          name="Time to merge"
          value={medianHoursToMerge == null ? "–" : duration(medianHoursToMerge * 3600)}
          note="Median, from the task"
        />
        <Figure
          name="Spent"
          value={money(report.costUsd || !report.unpricedRuns ? report.costUsd : null)}
          note={report.unpricedRuns ? `${count(report.unpricedRuns, "run")} without a price` : "On models"}
        />
      </dl>
      {report.costUsd > 0 && (
        <Chart
          bars
          title="Spending by day"
          points={report.days.map((each) => ({ x: Date.parse(each.day) / DAY_MS, y: each.costUsd }))}
          formatX={(x) => day.format(x * DAY_MS)}
          formatY={money}
        />
      )}
      {report.jobs.length > 0 && (
        <Shares
          title="Spending by job"
          format={money}
          shares={report.jobs.map((each) => ({ label: sentence(each.purpose), tone: "accent", count: each.costUsd }))}
        />
      )}
      <div className="halves">
        <Shares
          title="Pull requests"
          shares={[
            { label: "Merged as proposed", tone: "accent", count: merged - mergedAfterEdits },
            { label: "Merged after edits", tone: "accent", count: mergedAfterEdits },
            { label: "Still open", tone: "good", count: opened - ended },
            { label: "Closed", tone: "plain", count: closed },
            { label: "Reverted", tone: "bad", count: reverted },
          ]}
        />
        <Shares
          title="Verdicts"
          shares={(Object.keys(VERDICTS) as Verdict[]).map((name) => ({
            ...VERDICTS[name],
            count: report.verdicts.find((each) => each.name === name)?.count ?? 0,
          }))}
        />
      </div>
    </>
  );
}

type SharesProps = {
  title: string;
  shares: { label: string; tone: Tone; count: number }[];
  format?: (count: number) => string;
};

function Shares({ title, shares, format = whole }: SharesProps) {
  const total = shares.reduce((sum, each) => sum + each.count, 0);
  return (
    <section className="card padded stack">
      <h2>
        {title} <span className="tally">{format(total)}</span>
      </h2>
      <ul className="shares">
        {shares.map(({ label, tone, count }) => (
          <li key={label}>
            <span>{label}</span>
            <Meter share={count / (total || 1)} tone={tone} />
            <strong>{format(count)}</strong>
          </li>
        ))}
      </ul>
    </section>
  );
}

function Obstacles({ report: { failures, friction } }: { report: Report }) {
  const example = (agentId: string, times: number) => (
    <>
      <Badge>{whole(times)}×</Badge>
      <Link href={`/agents/${agentId}`} className="button quiet">
        See an agent
      </Link>
    </>
  );
  return (
    <>
      <Section title="Failures by cause" about="Runs that ended with an error, or are paused by a problem.">
        <div className="card">
          {failures.length ? (
            <ul className="records">
              {failures.map((each) => (
                <Row key={each.code} title={sentence(each.code)} note={<Sentence text={each.message} />}>
                  {example(each.agentId, each.count)}
                </Row>
              ))}
            </ul>
          ) : (
            <Empty icon={CheckCircleIcon} title="No run failed" />
          )}
        </div>
      </Section>
      <Section title="Friction" about="What made a repository hard to work in. Mending it helps people too.">
        <div className="card">
          {friction.length ? (
            <ul className="records">
              {friction.map((each) => (
                <Row
                  key={`${each.repository} ${each.kind} ${each.text}`}
                  title={each.text}
                  note={[repositoryName(each.repository), sentence(each.kind), REMEDIES[each.kind]]
                    .filter(Boolean)
                    .join(" · ")}
                >
                  {example(each.agentId, each.count)}
                </Row>
              ))}
            </ul>
          ) : (
            <Empty icon={SmileyIcon} title="No agent reported any" />
          )}
        </div>
      </Section>
    </>
  );
}
