import { CpuIcon } from "@primer/octicons-react";
import { useState } from "react";
import { api } from "../api/client";
import { useGet, useInstallation, useModels } from "../api/queries";
import type { Got } from "../api/types";
import { sentence } from "../lib/format";
import type { Fields } from "../lib/forms";
import { FormButton, Remove } from "../ui/Dialog";
import { Check, Choice, Field } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { Empty, Loaded, Problem } from "../ui/States";

type Connection = Got<"/v1/model-connection">;

const PROVIDERS = {
  anthropic: "Anthropic",
  openai: "OpenAI",
  "openai-compatible": "A server compatible with OpenAI's",
};

function connect(form: Fields) {
  const [inputPrice, outputPrice, contextWindow] = ["input", "output", "window"].map(form.number);
  const model = `${form.text("provider")}:${form.text("name")}`;
  return api.PUT("/v1/model-connection", {
    body: {
      model,
      apiKey: form.optional("key"),
      baseUrl: form.optional("url"),
      inputPrice,
      outputPrice,
      contextWindow,
      seesImages: form.checked("images") || undefined,
    },
  });
}

export function Models() {
  const connection = useGet(["model-connection"], () => api.GET("/v1/model-connection"));
  const problem = useInstallation().data?.modelProblem;
  const models = useModels();
  const jobs = useGet(["job-models"], () => api.GET("/v1/models/jobs"));
  const current = connection.data;
  const action = current && (
    <FormButton
      label={current.model ? "Change the model" : "Connect a model"}
      look="primary"
      title="Connect a model"
      about="Overnight tries it with a short request first."
      submit="Try and save"
      act={connect}
    >
      <ConnectionFields current={current} />
    </FormButton>
  );
  return (
    <>
      <Section title="Default model" about="Its key is stored encrypted, and never enters a sandbox." action={action}>
        {current?.model && problem && <Problem error={{ message: problem }} />}
        <div className="card">
          <Loaded query={connection} what="the model" rows={1}>
            {({ model, source, baseUrl }) =>
              model ? (
                <ul className="records">
                  <Row
                    title={model}
                    note={[source === "server" ? "From the server's settings" : "Connected here", baseUrl]
                      .filter(Boolean)
                      .join(" · ")}
                  >
                    {source === "dashboard" && (
                      <Remove
                        verb="Disconnect"
                        name={model}
                        about="Its key is deleted, and the server's own settings count again."
                        act={() => api.DELETE("/v1/model-connection")}
                      />
                    )}
                  </Row>
                </ul>
              ) : (
                <Empty icon={CpuIcon} title="No model is connected">
                  Agents need one. Only the demo runs without.
                </Empty>
              )
            }
          </Loaded>
        </div>
      </Section>
      <Section title="Jobs" about="Each job can have a model and fallbacks of its own, in the server's settings.">
        <Records query={jobs} what="jobs" icon={CpuIcon} hint="Connect a model above.">
          {({ purpose, model, fallbacks, setting }) => (
            <Row
              key={purpose}
              title={sentence(purpose)}
              note={model ? [model, ...fallbacks].join(", then ") : "Not set"}
            >
              <code>{setting}</code>
            </Row>
          )}
        </Records>
      </Section>
      <Section title="Known models" about="A task may also name any other model of a connected provider.">
        <Records query={models} what="models" icon={CpuIcon} hint="Connect one above.">
          {({ id, description }) => <Row key={id} title={id} note={description} />}
        </Records>
      </Section>
    </>
  );
}

function ConnectionFields({ current }: { current: Connection }) {
  const [before = "", ...name] = current.model?.split(":") ?? [];
  const [provider, setProvider] = useState(before in PROVIDERS ? before : "anthropic");
  const same = provider === before ? current : undefined;
  const [isRenamed, setRenamed] = useState(false);
  // Another model has other prices.
  const known = isRenamed ? undefined : same;
  const compatible = provider === "openai-compatible";
  const price = { type: "number", min: 0, step: "any", hint: "Dollars for a million tokens" };
  return (
    <>
      <Choice label="Provider" name="provider" value={provider} onChange={(event) => setProvider(event.target.value)}>
        {Object.entries(PROVIDERS).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </Choice>
      <div className="stack" key={provider}>
        <Field
          label="Model's name"
          name="name"
          required
          defaultValue={same && name.join(":")}
          onChange={(event) => setRenamed(event.target.value.trim() !== name.join(":"))}
          hint="As the provider spells it."
        />
        <Field
          label="API key"
          name="key"
          type="password"
          autoComplete="new-password"
          hint={same?.hasApiKey && "Leave it empty to keep the present one."}
        />
        <Field
          label="Base URL"
          name="url"
          type="url"
          required={compatible}
          placeholder={compatible ? "https://models.example.com/v1" : "The provider's own"}
          defaultValue={same?.baseUrl ?? ""}
        />
        {compatible && <Check label="It can see images" name="images" defaultChecked={same?.seesImages ?? false} />}
        <details open={compatible}>
          <summary className="muted">Prices and window, if Overnight does not know the model</summary>
          <div className="pairs unfolded" key={String(Boolean(known))}>
            <Field label="Input price" name="input" {...price} defaultValue={known?.inputPrice ?? ""} />
            <Field label="Output price" name="output" {...price} defaultValue={known?.outputPrice ?? ""} />
            <Field
              label="Context window"
              name="window"
              type="number"
              min={1024}
              hint="In tokens"
              defaultValue={known?.contextWindow ?? ""}
            />
          </div>
        </details>
      </div>
    </>
  );
}
