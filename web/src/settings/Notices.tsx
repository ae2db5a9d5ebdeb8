import { BellIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { useGet } from "../api/queries";
import type { Item } from "../api/types";
import { sentence } from "../lib/format";
import { FormButton, Remove } from "../ui/Dialog";
import { Check, Field } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { Badge, Time } from "../ui/Text";

export function Notices() {
  const hooks = useGet(["webhooks"], () => api.GET("/v1/webhooks"));
  const action = (
    <FormButton
      label="Add a webhook"
      look="primary"
      title="Add a webhook"
      submit="Add"
      act={(form) =>
        api.POST("/v1/webhooks", {
          body: {
            url: form.text("url"),
            secret: form.optional("secret"),
            format: form.checked("slack") ? "slack" : "json",
          },
        })
      }
    >
      <Field label="URL" name="url" type="url" required hint="It is stored encrypted, and not shown again." />
      <Field
        label="Signing secret"
        name="secret"
        type="password"
        autoComplete="new-password"
        minLength={16}
        hint="Optional. At least 16 characters."
      />
      <Check label="Send in Slack's format" name="slack" />
    </FormButton>
  );
  return (
    <Section
      title="Notices"
      about="Sent when a run ends or needs a person, and when a pull request is merged or closed."
      action={action}
    >
      <Records
        query={hooks}
        what="webhooks"
        icon={BellIcon}
        hint="Add Slack's incoming webhook, or any address of your own."
      >
        {(hook) => <Hook key={hook.id} hook={hook} />}
      </Records>
    </Section>
  );
}

function Hook({ hook }: { hook: Item<"/v1/webhooks"> }) {
  const path = { webhookId: hook.id };
  const latest = useGet(["notices", hook.id], () =>
    api.GET("/v1/webhooks/{webhookId}/notices", { params: { path, query: { limit: 1 } } }),
  ).data?.items[0];
  return (
    <Row
      title={hook.host}
      note={`${hook.format === "slack" ? "Slack" : "JSON"} · added by ${hook.createdBy}${latest?.problem ? ` · ${latest.problem}` : ""}`}
    >
      {latest && (
        <Badge tone={latest.state === "failed" ? "bad" : "plain"}>
          {sentence(latest.state)} <Time at={latest.createdAt} />
        </Badge>
      )}
      <Remove
        name={hook.host}
        about="It gets no more notices."
        act={() => api.DELETE("/v1/webhooks/{webhookId}", { params: { path } })}
      />
    </Row>
  );
}
