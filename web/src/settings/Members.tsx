import { KebabHorizontalIcon, PeopleIcon } from "@primer/octicons-react";
import { useState } from "react";
import { api, body } from "../api/client";
import { usePages } from "../api/queries";
import type { Item as Listed, Role } from "../api/types";
import { sentence } from "../lib/format";
import type { Fields } from "../lib/forms";
import { useMe } from "../lib/page";
import { FormButton, FormDialog } from "../ui/Dialog";
import { Check, Field, ShownOnce, TextField } from "../ui/Fields";
import { Item, Menu } from "../ui/Menu";
import { Records, Row, Section } from "../ui/Section";
import { More } from "../ui/States";
import { Badge, Time } from "../ui/Text";
import { RoleChoice } from "./RoleChoice";

const GRANTS = "One a line: a URL, or HOST/OWNER/* for all of an owner's. A linked forge account adds its own.";
const rights = (form: Fields) => ({ role: form.text("role") as Role, repositories: form.lines("repositories") });

export function Members() {
  const members = usePages(["members"], (cursor) => api.GET("/v1/members", { params: { query: { cursor } } }));
  const action = (
    <FormButton
      label="Add a member"
      look="primary"
      title="Add a member"
      about="No email is sent. They can sign in with your provider, or with a login link."
      submit="Add"
      act={(form) => api.POST("/v1/members", { body: { name: form.text("name"), ...rights(form) } })}
    >
      <Field label="Who" name="name" required hint="An email address, or github:LOGIN." />
      <RoleChoice initial="member" />
      <TextField label="Repositories" name="repositories" hint={GRANTS} />
    </FormButton>
  );
  return (
    <Section title="Members" about="Admins see every repository. Others see those that you grant them." action={action}>
      <Records
        query={members}
        what="members"
        icon={PeopleIcon}
        hint="Add the first one."
        footer={<More pages={members} />}
      >
        {(member) => <Member key={member.id} member={member} />}
      </Records>
    </Section>
  );
}

function Member({ member }: { member: Listed<"/v1/members"> }) {
  const isMe = useMe().name === member.name;
  const [dialog, setDialog] = useState<"edit" | "link" | "leave">();
  const onClose = () => setDialog(undefined);
  const params = { path: { memberId: member.id } };
  const reach =
    member.role === "admin" ? "All repositories" : member.repositories.join(", ") || "No repository granted";
  function save(form: Fields) {
    const { role, repositories } = rights(form);
    return api.PATCH("/v1/members/{memberId}", {
      params,
      body: {
        // A role that is sent admits the member, whatever their groups say.
        role: role !== member.role || form.checked("admit") ? role : undefined,
        repositories,
        disabled: form.checked("disabled"),
        unlink: form.checked("unlink"),
        giteaLogin: form.text("gitea"),
      },
    });
  }
  return (
    <Row
      title={
        <>
          {member.name} {isMe && <span className="tally">you</span>}
        </>
      }
      note={
        <>
          {reach} ·{" "}
          {member.signedInAt ? (
            <>
              signed in <Time at={member.signedInAt} />
            </>
          ) : (
            "never signed in"
          )}
        </>
      }
    >
      {member.disabled && <Badge tone="bad">Disabled</Badge>}
      {member.admittedBy === "nobody" && <Badge tone="warn">No longer admitted</Badge>}
      <Badge tone={member.role === "admin" ? "accent" : "plain"}>{sentence(member.role)}</Badge>
      <Menu label={`Manage ${member.name}`} face={<KebabHorizontalIcon />}>
        <Item onSelect={() => setDialog("edit")}>Change role and access</Item>
        <Item onSelect={() => setDialog("link")}>Make a login link</Item>
        <Item onSelect={() => setDialog("leave")}>Sign out everywhere</Item>
      </Menu>
      {dialog === "edit" && (
        <FormDialog
          title={member.name}
          about={member.admittedBy === "groups" && "Their groups decide their role, until you change it here."}
          submit="Save"
          act={save}
          onClose={onClose}
        >
          <RoleChoice initial={member.role} />
          <TextField
            label="Repositories"
            name="repositories"
            hint={GRANTS}
            defaultValue={member.repositories.join("\n")}
          />
          <Field label="Gitea login" name="gitea" defaultValue={member.giteaLogin ?? ""} />
          {member.admittedBy === "nobody" && <Check label="Admit again, whatever their groups" name="admit" />}
          <Check label="Forget their sign-in accounts, so that a new one can take the name" name="unlink" />
          {!isMe && (
            <Check label="Disabled: no sign-in, sessions or keys" name="disabled" defaultChecked={member.disabled} />
          )}
        </FormDialog>
      )}
      {dialog === "link" && (
        <FormDialog
          title="Make a login link"
          about={`Whoever opens it is signed in as ${member.name}. It works once, within an hour.`}
          submit="Make the link"
          act={() => body(api.POST("/v1/members/{memberId}/login-link", { params }))}
          result={({ url }) => <ShownOnce label="Link" value={url} />}
          onClose={onClose}
        />
      )}
      {dialog === "leave" && (
        <FormDialog
          title={`Sign ${member.name} out everywhere?`}
          about="Their API keys go on working."
          submit="Sign out"
          danger
          act={() => api.DELETE("/v1/members/{memberId}/sessions", { params })}
          onClose={onClose}
        />
      )}
    </Row>
  );
}
