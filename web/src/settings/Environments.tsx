import { ContainerIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { usePages } from "../api/queries";
import type { Item } from "../api/types";
import { LogButton } from "../ui/Log";
import { Row, Section } from "../ui/Section";
import { Empty, Loaded, More } from "../ui/States";
import { Badge, Time } from "../ui/Text";

export function Environments() {
  const list = usePages(["environments"], (cursor) => api.GET("/v1/environments", { params: { query: { cursor } } }));
  return (
    <Section
      title="Environments"
      about={
        <>
          How each repository is set up and checked. To change that, commit an <code>.overnight.toml</code>.
        </>
      }
    >
      <Loaded query={list} what="the environments">
        {(items) =>
          items.length ? (
            items.map((item) => <Environment key={item.repository} {...item} />)
          ) : (
            <div className="card">
              <Empty icon={ContainerIcon} title="No environments">
                One is built when an agent first works on a repository.
              </Empty>
            </div>
          )
        }
      </Loaded>
      <More pages={list} />
    </Section>
  );
}

function Environment({ repository, image, setup, checks, services, builds }: Item<"/v1/environments">) {
  const facts = { Image: image ? [image] : [], "Set-up": setup, Checks: checks, Services: services };
  return (
    <ul className="card records">
      <li>
        <div className="grow stack tight">
          <strong>{repository}</strong>
          <dl className="facts">
            {Object.entries(facts)
              .filter(([name, lines]) => lines.length || name === "Checks")
              .map(([name, lines]) => (
                <div key={name}>
                  <dt>{name}</dt>
                  {lines.length ? (
                    <dd className="mono verbatim">{lines.join("\n")}</dd>
                  ) : (
                    <dd>None, so work here stays unchecked.</dd>
                  )}
                </div>
              ))}
          </dl>
        </div>
      </li>
      {builds.map(({ agentId, runId, at, problem, reused }) => (
        <Row key={runId} title={<Time at={at} full />} note={problem?.slice(0, 300)}>
          <Badge tone={problem ? "bad" : reused ? "plain" : "good"}>
            {problem ? "Failed" : reused ? "From the cache" : "Built"}
          </Badge>
          <LogButton label="Build log" agentId={agentId} runId={runId} name="setup.log" />
        </Row>
      ))}
    </ul>
  );
}
