import { DownloadIcon, LogIcon } from "@primer/octicons-react";
import { api } from "../api/client";
import { usePages } from "../api/queries";
import { sentence } from "../lib/format";
import { Records, Row, Section } from "../ui/Section";
import { More } from "../ui/States";
import { Badge, Time } from "../ui/Text";

export function Audit() {
  const pages = usePages(["audit"], (cursor) => api.GET("/v1/audit", { params: { query: { cursor, limit: 50 } } }));
  const action = Object.entries({ csv: "CSV", jsonl: "JSON Lines" }).map(([format, name]) => (
    <a key={format} className="button" href={`/v1/audit/export?format=${format}`} download>
      <DownloadIcon aria-label="Export as" />
      {name}
    </a>
  ));
  return (
    <Section
      title="Audit log"
      about="Who changed what. Entries cannot be edited or removed."
      action={<div className="row">{action}</div>}
    >
      <Records
        query={pages}
        what="entries"
        icon={LogIcon}
        hint="Sign-ins and changes appear here."
        footer={<More pages={pages} />}
      >
        {({ id, at, actor, via, action, target, allowed, details, address }) => (
          <Row
            key={id}
            title={
              <>
                {sentence(action)} <span className="tally">{target}</span>
              </>
            }
            note={[
              `${actor} (${via})`,
              address,
              ...Object.entries(details).map(
                ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
              ),
            ]
              .filter(Boolean)
              .join(" · ")}
          >
            {!allowed && <Badge tone="bad">Refused</Badge>}
            <small>
              <Time at={at} full />
            </small>
          </Row>
        )}
      </Records>
    </Section>
  );
}
