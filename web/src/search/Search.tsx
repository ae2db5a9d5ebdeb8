import { SearchIcon } from "@primer/octicons-react";
import type { FormEvent } from "react";
import { useSearchParams } from "wouter";
import { api } from "../api/client";
import { useGet, useRepositories } from "../api/queries";
import { count } from "../lib/format";
import { fields } from "../lib/forms";
import { focus, useShortcuts } from "../lib/keyboard";
import { useTitle } from "../lib/page";
import { useStored } from "../lib/stored";
import { Field, RepositoryField } from "../ui/Fields";
import { Empty, Loaded } from "../ui/States";
import { Sentence } from "../ui/Text";
import { Hit } from "./Hit";
import "./search.css";

const NAMES = ["q", "repository", "ref", "path"];
const LIMIT = 20;

export default function Search() {
  const [parameters, setParameters] = useSearchParams();
  const [q = "", repository = "", ref = "", path = ""] = NAMES.map((name) => parameters.get(name) ?? "");
  const [last, setLast] = useStored<string | null>("localStorage", "repository", null);
  const known = useRepositories().data?.items;
  const query = { q, repository, ref: ref || undefined, path, limit: LIMIT };
  const isAsked = Boolean(q && repository);
  const found = useGet(["search", query], () => api.GET("/v1/search", { params: { query } }), {
    enabled: isAsked,
    // A search may cost money, so coming back to the tab must not repeat it.
    staleTime: Number.POSITIVE_INFINITY,
  });
  useTitle(q ? `${q.slice(0, 60)} · Search` : "Search");
  useShortcuts({ "/": () => focus("query") });

  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = fields(event.currentTarget);
    const next = new URLSearchParams(NAMES.filter(form.text).map((name) => [name, form.text(name)]));
    setLast(form.text("repository"));
    if (String(next) !== String(parameters)) setParameters(next);
    else if (isAsked) found.refetch();
  }

  const usual = repository || last || (known?.length === 1 ? known[0]?.url : "");
  return (
    <div className="page">
      <h1>Search</h1>
      <search>
        <form key={String(parameters)} className="search-form" onSubmit={submit}>
          <div className="row">
            <input
              id="query"
              name="q"
              type="search"
              className="grow"
              aria-label="Query"
              placeholder="A question, a name or an error"
              maxLength={4000}
              defaultValue={q}
              required
              // biome-ignore lint/a11y/noAutofocus: it is what the page is for
              autoFocus
            />
            <button type="submit" className="button primary" aria-busy={found.isFetching}>
              Search
            </button>
          </div>
          <RepositoryField key={usual} defaultValue={usual} />
          <Field label="Branch" name="ref" placeholder="Default" defaultValue={ref} />
          <Field label="Folder" name="path" placeholder="Any" defaultValue={path} />
        </form>
      </search>
      {isAsked ? (
        <Loaded query={found} what="the results" rows={6}>
          {({ commit, results, notes }) => (
            <>
              <small role="status">
                {count(results.length, "result")} at <code>{commit.slice(0, 7)}</code>.{" "}
                <Sentence text={notes.join(" ")} />
              </small>
              {results.map((hit) => (
                <Hit key={`${hit.path}:${hit.startLine}`} hit={hit} />
              ))}
              {!results.length && (
                <Empty icon={SearchIcon} title="Nothing matches">
                  Try other words, or a name from the code.
                </Empty>
              )}
            </>
          )}
        </Loaded>
      ) : (
        <Empty icon={SearchIcon} title="Search code as the agents do">
          By words and by meaning. The first search of a repository reads it, which takes a few seconds.
        </Empty>
      )}
    </div>
  );
}
