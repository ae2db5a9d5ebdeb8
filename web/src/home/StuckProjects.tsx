import { Link } from "wouter";
import { api } from "../api/client";
import { POLL_MS, usePages } from "../api/queries";
import { Row } from "../ui/Section";
import { More } from "../ui/States";

/** A project's agents are not in the lists below, so it speaks for them here. */
export function StuckProjects() {
  const pages = usePages(
    ["projects", "stuck"],
    (cursor) => api.GET("/v1/projects", { params: { query: { needsYou: true, cursor } } }),
    { refetchInterval: POLL_MS },
  );
  const projects = pages.data;
  if (!projects?.length) return null;
  return (
    <section className="card group" aria-label="Projects that need you">
      <h2>Projects that need you</h2>
      <ul className="records">
        {projects.map((each) => (
          <Row
            key={each.id}
            title={<Link href={`/projects/${each.id}`}>{each.name}</Link>}
            note={(each.pause?.message ?? each.question)?.slice(0, 200)}
          />
        ))}
      </ul>
      <More pages={pages} />
    </section>
  );
}
