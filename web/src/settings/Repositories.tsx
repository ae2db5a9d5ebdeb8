import { RepoIcon } from "@primer/octicons-react";
import { Link } from "wouter";
import { api } from "../api/client";
import { POLL_MS, useRepositories } from "../api/queries";
import { repositoryName, sentence } from "../lib/format";
import { useMe } from "../lib/page";
import { FormButton, Remove } from "../ui/Dialog";
import { RepositoryField } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { Problem } from "../ui/States";
import { Badge } from "../ui/Text";

export function Repositories() {
  const { isAdmin } = useMe();
  // GitHub sends an admin here as soon as the App is installed, a moment before its repositories are known.
  const isEmpty = useRepositories().data?.items.length === 0;
  const repositories = useRepositories(isAdmin && isEmpty ? POLL_MS : undefined);
  const action = isAdmin && (
    <FormButton
      label="Poll a repository"
      title="Poll a repository"
      about="For a forge that is connected by a token, and sends no webhooks. Overnight then looks for mentions itself."
      submit="Start polling"
      act={(form) => api.POST("/v1/repositories", { body: { url: form.text("repository") } })}
    >
      <RepositoryField placeholder="https://github.com/my-team/app" />
    </FormButton>
  );
  const hint = isAdmin
    ? "Create the GitHub App, whose repositories appear here in a moment, or start a task on any git URL."
    : "Ask an admin to grant you one, or link your GitHub account.";
  return (
    <Section
      title="Repositories"
      about="Those of the connected forges, and those that agents have worked on."
      action={action}
    >
      <Records query={repositories} what="repositories" icon={RepoIcon} hint={hint}>
        {({ url, listening = [], problem }) => (
          <Row key={url} title={repositoryName(url)} note={url}>
            {listening.map((way) => (
              <Badge key={way} tone="good">
                {sentence(way)}
              </Badge>
            ))}
            {isAdmin && listening.includes("polling") && (
              <Remove
                verb="Stop polling"
                name={repositoryName(url)}
                about="Requests in it are then heard only through a webhook or the App."
                act={() => api.DELETE("/v1/repositories", { params: { query: { url } } })}
              />
            )}
            <Link className="button quiet" href={`/?${new URLSearchParams({ repository: url })}`}>
              Agents
            </Link>
            {problem && <Problem error={{ message: problem }} />}
          </Row>
        )}
      </Records>
    </Section>
  );
}
