import { useDeferredValue, useState } from "react";
import { api } from "../api/client";
import { useGet } from "../api/queries";
import type { Item } from "../api/types";
import { sentence } from "../lib/format";
import type { Fields } from "../lib/forms";
import { FormButton } from "../ui/Dialog";
import { Check, Choice, Field, RepositoryField, TextField } from "../ui/Fields";
import { Sentence } from "../ui/Text";

export type Schedule = Item<"/v1/schedules">;

const SCOUTS = ["security", "tech_debt", "bugs", "backlog"] as const;

export function localTime(at: string, timeZone: string) {
  const format = { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" } as const;
  // The server may know a zone that this browser does not.
  try {
    return new Date(at).toLocaleString(undefined, { ...format, timeZone });
  } catch {
    return at;
  }
}

export function ScheduleForm({ schedule, repository }: { schedule?: Schedule; repository?: string }) {
  const save = (form: Fields) =>
    api.PUT("/v1/schedules", {
      body: {
        repo: schedule?.repoUrl ?? form.text("repository"),
        name: schedule?.name ?? form.text("name"),
        cron: form.text("cron"),
        timezone: form.text("timezone"),
        scouts: SCOUTS.filter(form.checked),
        prompt: form.text("prompt"),
        share: form.text("share") as (typeof SCOUTS)[number],
      },
    });
  return (
    <FormButton
      label={schedule ? "Change" : "New schedule"}
      look={schedule ? "quiet" : "primary"}
      title={schedule?.name ?? "Schedule sweeps"}
      submit="Save"
      act={save}
    >
      {!schedule && (
        <div className="pairs">
          <RepositoryField defaultValue={repository} />
          <Field label="Name" name="name" required maxLength={60} defaultValue="nightly" />
        </div>
      )}
      <When schedule={schedule} />
      <div className="row">
        {SCOUTS.map((scout) => (
          <Check
            key={scout}
            label={sentence(scout)}
            name={scout}
            defaultChecked={schedule?.scouts.includes(scout) ?? true}
          />
        ))}
      </div>
      <TextField
        label="Also look for"
        name="prompt"
        hint="Optional. An agent scouts for it."
        defaultValue={schedule?.prompt}
      />
      <Choice label="Share that pays for that" name="share" defaultValue={schedule?.share ?? "tech_debt"}>
        {SCOUTS.map((share) => (
          <option key={share} value={share}>
            {sentence(share)}
          </option>
        ))}
      </Choice>
    </FormButton>
  );
}

function When({ schedule }: { schedule?: Schedule }) {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const [when, setWhen] = useState({ cron: schedule?.cron ?? "0 3 * * *", timezone: schedule?.timezone ?? own });
  const query = useDeferredValue(when);
  const preview = useGet(["times", query], () => api.GET("/v1/schedules/preview", { params: { query } }));
  const times = preview.data?.nextTimes.map((at) => localTime(at, query.timezone)).join(" · ");
  return (
    <>
      <div className="pairs">
        <Field
          label="Cron"
          name="cron"
          required
          value={when.cron}
          onChange={(event) => setWhen({ ...when, cron: event.target.value })}
        />
        <Field
          label="Time zone"
          name="timezone"
          required
          options={Intl.supportedValuesOf("timeZone")}
          value={when.timezone}
          onChange={(event) => setWhen({ ...when, timezone: event.target.value })}
        />
      </div>
      <small className="muted" role="status" aria-label="Next times">
        <Sentence text={preview.error?.message ?? `Next: ${times ?? "…"}`} />
      </small>
    </>
  );
}
