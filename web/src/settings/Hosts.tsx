import { GlobeIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { useGet } from "../api/queries";
import { FormButton, Remove } from "../ui/Dialog";
import { Field } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";

export function Hosts() {
  const hosts = useGet(["hosts"], () => api.GET("/v1/hosts"));
  const action = (
    <FormButton
      label="Allow a host"
      look="primary"
      title="Allow a host"
      about="Every sandbox can then reach it, even at a private address."
      submit="Allow"
      act={(form) => api.POST("/v1/hosts", { body: { host: form.text("host") } })}
    >
      <Field label="Host" name="host" required hint="A name, an address or *.example.com, with an optional :port." />
    </FormButton>
  );
  return (
    <Section
      title="Allowed hosts"
      about="A sandbox reaches only these, and those that its repository lists or its set-up used."
      action={action}
    >
      <Records
        query={hosts}
        what="allowed hosts"
        icon={GlobeIcon}
        hint="Insights lists the hosts that agents were refused."
      >
        {({ host }) => (
          <Row key={host} title={host}>
            <Remove
              name={host}
              about="Sandboxes can then no longer reach it."
              act={() => api.DELETE("/v1/hosts/{host}", { params: { path: { host } } })}
            />
          </Row>
        )}
      </Records>
    </Section>
  );
}
