import { KeyIcon } from "@primer/octicons-react";
import { api, body } from "../api/client";
import { usePages } from "../api/queries";
import type { Role } from "../api/types";
import { sentence } from "../lib/format";
import type { Fields } from "../lib/forms";
import { useMe } from "../lib/page";
import { FormButton, Remove } from "../ui/Dialog";
import { Field, ShownOnce, TextField } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { More } from "../ui/States";
import { Badge, Time } from "../ui/Text";
import { RoleChoice } from "./RoleChoice";

function create(form: Fields) {
  const repositories = form.lines("repositories");
  const wish = { name: form.text("name"), role: form.text("role") as Role, expiresInDays: form.number("days") };
  return body(
    api.POST("/v1/keys", { body: { ...wish, repositories: repositories.length ? repositories : undefined } }),
  );
}

export function Keys() {
  const me = useMe();
  const keys = usePages(["keys"], (cursor) => api.GET("/v1/keys", { params: { query: { cursor } } }));
  const action = (
    <FormButton
      label="New key"
      look="primary"
      title="New API key"
      submit="Create the key"
      act={create}
      result={({ key }) => <ShownOnce label="Key" value={key} />}
    >
      <Field label="Name" name="name" required maxLength={100} placeholder="What will use it" />
      <RoleChoice initial={me.mayWork ? "member" : "viewer"} highest={me.role} />
      <TextField
        label="Repositories"
        name="repositories"
        hint="One URL a line. Leave it empty for all that you may use."
      />
      <Field label="Days until it expires" name="days" type="number" min={1} max={366} defaultValue={90} required />
    </FormButton>
  );
  return (
    <Section
      title="API keys"
      about={
        <>
          For scripts and the <code>overnight</code> command. A key can never do more than its owner.
        </>
      }
      action={action}
    >
      <Records
        query={keys}
        what="API keys"
        icon={KeyIcon}
        hint="Create one, and give it to the command as OVERNIGHT_API_KEY."
        footer={<More pages={keys} />}
      >
        {({ id, name, owner, role, repositories, expiresAt, usedAt }) => (
          <Row
            key={id}
            title={name}
            note={
              <>
                {owner} · {repositories?.join(", ") ?? "all of its owner's repositories"} ·{" "}
                {usedAt ? (
                  <>
                    used <Time at={usedAt} />
                  </>
                ) : (
                  "never used"
                )}
              </>
            }
          >
            {expiresAt &&
              (Date.parse(expiresAt) < Date.now() ? (
                <Badge tone="bad">Expired</Badge>
              ) : (
                <small>
                  Expires <Time at={expiresAt} />
                </small>
              ))}
            <Badge>{sentence(role)}</Badge>
            <Remove
              verb="Revoke"
              name={name}
              about="Whatever uses this key stops working at once."
              act={() => api.DELETE("/v1/keys/{keyId}", { params: { path: { keyId: id } } })}
            />
          </Row>
        )}
      </Records>
    </Section>
  );
}
