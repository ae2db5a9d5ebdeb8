import { LockIcon } from "@primer/octicons-react";
import { Redirect } from "wouter";
import { useMe, useTitle } from "../lib/page";
import { Empty } from "../ui/States";
import { Tab } from "../ui/Tabs";
import { Account } from "./Account";
import { Audit } from "./Audit";
import { Budgets } from "./Budgets";
import { Deliveries } from "./Deliveries";
import { Environments } from "./Environments";
import { GitHub } from "./GitHub";
import { Hosts } from "./Hosts";
import { Keys } from "./Keys";
import { Members } from "./Members";
import { Models } from "./Models";
import { Notices } from "./Notices";
import { Repositories } from "./Repositories";
import { Secrets } from "./Secrets";
import "./settings.css";

const PAGES = [
  { name: "account", title: "Account", Page: Account },
  { name: "keys", title: "API keys", Page: Keys },
  { name: "repositories", title: "Repositories", Page: Repositories },
  { name: "environments", title: "Environments", Page: Environments },
  { name: "budgets", title: "Budgets", Page: Budgets },
  { name: "members", title: "Members", Page: Members, admin: true },
  { name: "models", title: "Models", Page: Models, admin: true },
  { name: "secrets", title: "Secrets", Page: Secrets, admin: true },
  { name: "hosts", title: "Allowed hosts", Page: Hosts, admin: true },
  { name: "github", title: "GitHub App", Page: GitHub, admin: true },
  { name: "deliveries", title: "Deliveries", Page: Deliveries, admin: true },
  { name: "notices", title: "Notices", Page: Notices, admin: true },
  { name: "audit", title: "Audit log", Page: Audit, admin: true },
];

export default function Settings({ section }: { section?: string }) {
  const { isAdmin } = useMe();
  const page = PAGES.find(({ name }) => name === section);
  useTitle(page?.title ?? "Settings");
  if (!page) return <Redirect to="/settings/account" replace />;
  return (
    <div className="page settings">
      <h1>Settings</h1>
      <nav className="tabs" aria-label="Settings">
        {PAGES.filter(({ admin }) => isAdmin || !admin).map(({ name, title }) => (
          <Tab key={name} href={`/settings/${name}`} current={name === section}>
            {title}
          </Tab>
        ))}
      </nav>
      <div className="stack">
        {page.admin && !isAdmin ? (
          <Empty icon={LockIcon} title="This page is for admins">
            Ask an admin to make the change, or to change your role.
          </Empty>
        ) : (
          <page.Page />
        )}
      </div>
    </div>
  );
}
