import { DeviceDesktopIcon, MarkGithubIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { useGet, useInstallation } from "../api/queries";
import { sentence } from "../lib/format";
import { useMe } from "../lib/page";
import { Remove } from "../ui/Dialog";
import { Records, Row, Section } from "../ui/Section";
import { Badge, Time } from "../ui/Text";

/** The first match counts, since each browser also names those that it descends from. */
function browserName(agent: string) {
  const first = (names: string[]) => names.find((name) => agent.includes(name));
  const browser = first(["Firefox", "Edg", "Chrome", "Safari"])?.replace("Edg", "Edge");
  const system = first(["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"]);
  return [browser ?? "A browser", system].filter(Boolean).join(" on ");
}

export function Account() {
  const me = useMe();
  const version = useInstallation().data?.version;
  const github = useGet(["providers"], () => api.GET("/auth/providers")).data?.github;
  const sessions = useGet(["sessions"], () => api.GET("/v1/sessions"));
  return (
    <>
      <Section title="Account">
        <ul className="card records">
          <Row title={me.displayName || me.name} note={me.displayName !== me.name && me.name}>
            <Badge tone="accent">{sentence(me.role)}</Badge>
          </Row>
          {(github || me.githubLogin) && (
            <Row
              title="GitHub"
              note={
                me.githubLogin
                  ? `Linked to ${me.githubLogin}`
                  : "Link your account to see the repositories that it may use."
              }
            >
              {!me.githubLogin && (
                <a className="button" href="/auth/github?link=1&next=/settings/account">
                  <MarkGithubIcon />
                  Link GitHub
                </a>
              )}
            </Row>
          )}
        </ul>
      </Section>
      <Section title="Sessions" about="The browsers in which you are signed in.">
        <Records query={sessions} what="sessions" icon={DeviceDesktopIcon} hint="Sign in again to start one.">
          {({ id, browser, current, createdAt, expiresAt }) => (
            <Row
              key={id}
              title={browserName(browser)}
              note={
                <>
                  Signed in <Time at={createdAt} /> · ends <Time at={expiresAt} />
                </>
              }
            >
              {current ? (
                <Badge tone="good">This browser</Badge>
              ) : (
                <Remove
                  verb="Sign out"
                  name={browserName(browser)}
                  about="That browser must sign in again."
                  act={() => api.DELETE("/v1/sessions/{sessionId}", { params: { path: { sessionId: id } } })}
                />
              )}
            </Row>
          )}
        </Records>
      </Section>
      {version && <small>Overnight {version}</small>}
    </>
  );
}
