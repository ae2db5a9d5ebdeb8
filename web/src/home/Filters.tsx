import { SearchIcon } from "@primer/octicons-react";
import { useEffect, useEffectEvent, useState } from "react";
import { useSearchParams } from "wouter";
import { useMe, useParameter } from "../lib/page";
import { RepositoryFilter } from "../ui/Fields";
import { GROUPS } from "./AgentGroup";

const TYPING_MS = 200;

export function useFilters() {
  const [parameters] = useSearchParams();
  const get = (name: string) => parameters.get(name) || undefined;
  return { q: get("q"), repository: get("repository"), createdBy: get("createdBy"), group: get("group") };
}

export function Filters() {
  const me = useMe();
  const [repository, setRepository] = useParameter("repository");
  const [createdBy, setCreatedBy] = useParameter("createdBy");
  const [group, setGroup] = useParameter("group");
  return (
    <search className="filters">
      <Search />
      <select aria-label="Filter by state" value={group} onChange={(event) => setGroup(event.target.value)}>
        <option value="">Any state</option>
        {GROUPS.map(({ name, title }) => (
          <option key={name} value={name}>
            {title}
          </option>
        ))}
      </select>
      <RepositoryFilter value={repository} onChange={setRepository} />
      <select
        aria-label="Filter by who started it"
        value={createdBy}
        onChange={(event) => setCreatedBy(event.target.value)}
      >
        <option value="">Anyone</option>
        <option value={me.name}>Mine</option>
        {createdBy && createdBy !== me.name && <option>{createdBy}</option>}
      </select>
    </search>
  );
}

function Search() {
  const [q, setQ] = useParameter("q");
  const [typed, setTyped] = useState<string>();
  const settle = useEffectEvent((text: string) => {
    setQ(text);
    setTyped(undefined);
  });
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => settle(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <div className="search">
      <SearchIcon />
      <input
        id="search"
        type="search"
        aria-label="Search agents"
        placeholder="Search agents"
        maxLength={200}
        value={typed ?? q}
        onChange={(event) => setTyped(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && event.currentTarget.blur()}
      />
    </div>
  );
}
