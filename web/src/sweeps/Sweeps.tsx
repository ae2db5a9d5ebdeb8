import { Redirect } from "wouter";
import { useParameter, useTitle } from "../lib/page";
import { RepositoryFilter } from "../ui/Fields";
import { Tab } from "../ui/Tabs";
import { Proposals } from "./Proposals";
import { Schedules } from "./Schedules";
import { Spend } from "./Spend";

const PAGES = [
  { name: "schedules", title: "Schedules", Page: Schedules },
  { name: "proposals", title: "Proposals", Page: Proposals },
  { name: "spend", title: "Spend", Page: Spend },
];

export default function Sweeps({ section }: { section?: string }) {
  const [repository, setRepository] = useParameter("repository");
  const page = PAGES.find(({ name }) => name === section);
  useTitle(page?.title ?? "Sweeps");
  if (!page) return <Redirect to="/sweeps/schedules" replace />;
  const query = repository && `?${new URLSearchParams({ repository })}`;
  return (
    <div className="page">
      <div className="row">
        <h1 className="grow">Sweeps</h1>
        <RepositoryFilter value={repository} onChange={setRepository} />
      </div>
      <nav className="tabs" aria-label="Sweeps">
        {PAGES.map(({ name, title }) => (
          <Tab key={name} href={`/sweeps/${name}${query}`} current={name === section}>
            {title}
          </Tab>
        ))}
      </nav>
      <page.Page repository={repository || undefined} />
    </div>
  );
}
