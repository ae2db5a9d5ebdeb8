import { InboxIcon } from "@primer/octicons-react";
import { useState } from "react";
import { api } from "../api/client";
import { POLL_MS, useGet, usePages } from "../api/queries";
import type { Item } from "../api/types";
import { sentence } from "../lib/format";
import { useParameter } from "../lib/page";
import { Dialog } from "../ui/Dialog";
import { ActionButton, Check } from "../ui/Fields";
import { Records, Row, Section } from "../ui/Section";
import { Loaded, More } from "../ui/States";
import { Badge, Output, Time } from "../ui/Text";

export function Deliveries() {
  const [filter, setFilter] = useParameter("state");
  const [opened, setOpened] = useState<string>();
  const state = filter === "failed" ? filter : undefined;
  const pages = usePages(
    ["deliveries", state],
    (cursor) => api.GET("/v1/deliveries", { params: { query: { cursor, state } } }),
    { refetchInterval: POLL_MS },
  );
  const action = (
    <Check
      label="Only failed"
      checked={Boolean(state)}
      onChange={(event) => setFilter(event.target.checked ? "failed" : "")}
    />
  );
  return (
    <Section
      title="Deliveries"
      about="What forges have sent, and what came of it. A replay does nothing twice."
      action={action}
    >
      <Records
        query={pages}
        what={state ? "failed deliveries" : "deliveries"}
        icon={InboxIcon}
        hint="They come from the GitHub App, or from a webhook that you add to a repository."
        footer={<More pages={pages} />}
      >
        {(delivery) => (
          <Row
            key={delivery.id}
            title={
              <>
                {delivery.event} {delivery.action} <span className="tally">{place(delivery)}</span>
              </>
            }
            note={
              <>
                <Time at={delivery.receivedAt} />
                {delivery.outcome && ` · ${delivery.outcome}`}
              </>
            }
          >
            <Badge tone={delivery.state === "failed" ? "bad" : "plain"}>{sentence(delivery.state)}</Badge>
            <button type="button" className="button quiet" onClick={() => setOpened(delivery.id)}>
              Payload
            </button>
            <ActionButton
              look="quiet"
              act={() =>
                api.POST("/v1/deliveries/{deliveryId}/replay", { params: { path: { deliveryId: delivery.id } } })
              }
            >
              Replay
            </ActionButton>
          </Row>
        )}
      </Records>
      {opened && (
        <Dialog wide title="Payload" onClose={() => setOpened(undefined)}>
          <Payload deliveryId={opened} />
        </Dialog>
      )}
    </Section>
  );
}

const place = ({ repository, number }: Item<"/v1/deliveries">) => `${repository ?? ""}${number ? ` #${number}` : ""}`;

function Payload(path: { deliveryId: string }) {
  const delivery = useGet(["delivery", path], () => api.GET("/v1/deliveries/{deliveryId}", { params: { path } }));
  return (
    <Loaded query={delivery} what="the payload">
      {({ payload }) => <Output label="JSON" text={JSON.stringify(payload, null, 2)} />}
    </Loaded>
  );
}
