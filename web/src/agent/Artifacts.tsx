import { FileIcon, ImageIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { ofAgent, useGet } from "../api/queries";
import type { Agent, Item } from "../api/types";
import { bytes } from "../lib/format";
import { Empty, Loaded, Problem } from "../ui/States";
import { Time } from "../ui/Text";

// A link works for 15 minutes.
const RENEW_MS = 600_000;

export function Artifacts({ agent }: { agent: Agent }) {
  const list = useGet(["agent", agent.id, "artifacts"], () =>
    api.GET("/v1/agents/{agentId}/artifacts", ofAgent(agent.id)),
  );
  return (
    <Loaded query={list} what="the artifacts">
      {({ items }) =>
        items.length ? (
          <ul className="artifacts">
            {items.map((item) => (
              <Artifact key={item.path} agentId={agent.id} artifact={item} />
            ))}
          </ul>
        ) : (
          <Empty icon={ImageIcon} title="No artifacts">
            Ask the agent for a screenshot or a report, and it appears here.
          </Empty>
        )
      }
    </Loaded>
  );
}

function Artifact({ agentId, artifact }: { agentId: string; artifact: Item<"/v1/agents/{agentId}/artifacts"> }) {
  const { path } = artifact;
  const link = useGet(
    ["artifact", agentId, artifact],
    () => api.GET("/v1/agents/{agentId}/artifacts/download", { params: { path: { agentId }, query: { path } } }),
    { staleTime: RENEW_MS, refetchInterval: RENEW_MS },
  );
  // The link names the public address, and the policy allows pictures only from the one in use.
  const href = link.data?.url.replace(/^.*?(?=\/artifacts\/)/, "");
  const isPicture = /\.(png|jpe?g|gif|webp)$/i.test(path);
  return (
    <li className="card">
      <a href={href} target="_blank" rel="noreferrer">
        <span className="preview">
          {isPicture && href ? <img src={href} alt="" loading="lazy" /> : <FileIcon size={24} />}
        </span>
        <strong className="clip" title={path}>
          {path.replace(/^artifacts\//, "")}
        </strong>
        <small>
          {bytes(artifact.sizeBytes)} · <Time at={artifact.updatedAt} />
        </small>
      </a>
      <Problem error={link.error} />
    </li>
  );
}
