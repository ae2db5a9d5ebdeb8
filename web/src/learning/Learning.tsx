import { Redirect } from "wouter";
import { InsightTabs } from "../insights/InsightTabs";
import { sentence } from "../lib/format";
import { useParameter, useTitle } from "../lib/page";
import { RepositoryFilter } from "../ui/Fields";
import { Decisions } from "./Decisions";
import { Rewards } from "./Rewards";
import { Rules } from "./Rules";
import { Versions } from "./Versions";

const PAGES = [
  { name: "learning", Page: Rewards },
  { name: "versions", Page: Versions },
  { name: "rules", Page: Rules },
  { name: "decisions", Page: Decisions },
];

export default function Learning({ section }: { section: string }) {
  const [repository, setRepository] = useParameter("repository");
  const page = PAGES.find(({ name }) => name === section);
  useTitle(sentence(page?.name ?? "insights"));
  if (!page) return <Redirect to="/insights" replace />;
  return (
    <div className="page">
      <div className="row">
        <h1 className="grow">Insights</h1>
        <RepositoryFilter value={repository} onChange={setRepository} />
      </div>
      <InsightTabs current={section} repository={repository} />
      <page.Page repository={repository || undefined} />
    </div>
  );
}
