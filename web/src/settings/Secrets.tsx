import { LockIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { useGet } from "../api/queries";
import type { Fields } from "../lib/forms";
import { FormButton, Remove } from "../ui/Dialog";
import { Check, Field, RepositoryField, TextField } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { Badge, Time } from "../ui/Text";

const at = (repo: string, name: string) => ({ params: { path: { name }, query: { repo } } });

function save(form: Fields) {
  const body = { value: form.raw("value"), setupOnly: form.checked("setupOnly") };
  return api.PUT("/v1/secrets/{name}", { ...at(form.text("repository"), form.text("name")), body });
}

export function Secrets() {
  const secrets = useGet(["secrets"], () => api.GET("/v1/secrets"));
  const action = (
    <FormButton
      label="Set a secret"
      look="primary"
      title="Set a secret"
      about="One of the same name is replaced."
      submit="Save"
      act={save}
    >
      <RepositoryField />
      <Field label="Name" name="name" required placeholder="NPM_TOKEN" />
      <TextField label="Value" name="value" required spellCheck={false} autoComplete="off" />
      <Check label="Only for set-up: the agent and the checks never get it" name="setupOnly" />
    </FormButton>
  );
  return (
    <Section
      title="Secrets"
      about="Variables for a repository's commands. Values are encrypted, and never shown again."
      action={action}
    >
      <Records query={secrets} what="secrets" icon={LockIcon} hint="Set one if set-up or the tests need a token.">
        {({ repository, name, setupOnly, updatedBy, updatedAt }) => (
          <Row
            key={`${repository} ${name}`}
            title={<span className="mono">{name}</span>}
            note={
              <>
                {repository} · set by {updatedBy} <Time at={updatedAt} />
              </>
            }
          >
            {setupOnly && <Badge>Set-up only</Badge>}
            <Remove
              name={name}
              about="Later runs no longer get it."
              act={() => api.DELETE("/v1/secrets/{name}", at(repository, name))}
            />
          </Row>
        )}
      </Records>
    </Section>
  );
}
