import { MarkGithubIcon } from "@primer/octicons-react";
import { api, body } from "../api/client";
import { useInstallation } from "../api/queries";
import { FormButton } from "../ui/Dialog";
import { Field } from "../ui/Fields";
import { Row, Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";
import { Badge, Outside } from "../ui/Text";

export function GitHub() {
  const installation = useInstallation();
  const slug = installation.data?.githubAppSlug;
  const action = installation.data && (
    <FormButton
      label={slug ? "Replace the App" : "Create the App"}
      look={slug ? "" : "primary"}
      title={slug ? "Replace the GitHub App" : "Create a GitHub App"}
      about="GitHub makes the App, and then asks which repositories it may use."
      submit="Continue"
      act={async (form) =>
        location.assign(
          (
            await body(
              api.POST("/v1/github/app", {
                body: { organization: form.optional("organization"), replace: Boolean(slug) },
              }),
            )
          ).url,
        )
      }
    >
      <Field label="Organization" name="organization" hint="Leave it empty for your own account." />
    </FormButton>
  );
  return (
    <Section title="GitHub App" about="It opens pull requests, and takes work from issues and reviews." action={action}>
      <div className="card">
        <Loaded query={installation} what="the connections" rows={2}>
          {({ forges }) =>
            forges.length ? (
              <ul className="records">
                {forges.map(({ kind, url, via }) => (
                  <Row
                    key={url}
                    title={kind === "github" ? "GitHub" : "Gitea"}
                    note={`${url} · through ${via === "app" ? `the App ${slug ?? ""}` : "a token"}`}
                  >
                    <Badge tone="good">Connected</Badge>
                    {via === "app" && slug && (
                      <Outside
                        className="button"
                        href={`${url}/${/(github|\.ghe)\.com$/.test(url) ? "apps" : "github-apps"}/${slug}/installations/new`}
                      >
                        Choose repositories
                      </Outside>
                    )}
                  </Row>
                ))}
              </ul>
            ) : (
              <Empty icon={MarkGithubIcon} title="No forge is connected">
                Create the App, or start the server with <code>GITHUB_TOKEN</code> or <code>GITEA_TOKEN</code>.
              </Empty>
            )
          }
        </Loaded>
      </div>
    </Section>
  );
}
