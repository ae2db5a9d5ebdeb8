import { CheckIcon, CopyIcon } from "@primer/octicons-react";
import { type ComponentProps, type ReactNode, useId, useRef, useState } from "react";
import { useAction, useInstallation, useModels, useRepositories } from "../api/queries";
import { repositoryName } from "../lib/format";
import { submitOnModEnter } from "../lib/keyboard";
import { Problem } from "./States";

type Labelled = { label: string; hint?: ReactNode };

function Frame({
  label,
  hint,
  control,
}: Labelled & { control: (ids: { id: string; "aria-describedby"?: string }) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

type InputProps = Labelled & ComponentProps<"input">;

export function Field({ label, hint, options, ...input }: InputProps & { options?: string[] }) {
  const list = useId();
  return (
    <>
      <Frame
        label={label}
        hint={hint}
        control={(ids) => <input autoComplete="off" spellCheck={false} list={options && list} {...input} {...ids} />}
      />
      {options && (
        <datalist id={list}>
          {options.map((option) => (
            <option key={option} value={option} />
          ))}
        </datalist>
      )}
    </>
  );
}

export function TextField({ label, hint, ...area }: Labelled & ComponentProps<"textarea">) {
  return (
    <Frame
      label={label}
      hint={hint}
      control={(ids) => <textarea rows={3} onKeyDown={submitOnModEnter} {...area} {...ids} />}
    />
  );
}

export function Choice({ label, hint, ...select }: Labelled & ComponentProps<"select">) {
  return <Frame label={label} hint={hint} control={(ids) => <select {...select} {...ids} />} />;
}

export function Check({ label, ...input }: { label: string } & ComponentProps<"input">) {
  return (
    <label className="check">
      <input type="checkbox" {...input} />
      {label}
    </label>
  );
}

export function RepositoryField(input: Partial<InputProps>) {
  const options = useRepositories().data?.items.map((item) => item.url) ?? [];
  const placeholder = useInstallation().data?.acceptsPaths ? "A git URL, or a path" : "A git URL";
  return <Field label="Repository" name="repository" placeholder={placeholder} required options={options} {...input} />;
}

export function ModelField(input: Partial<InputProps>) {
  const options =
    useModels()
      .data?.items.map((item) => item.id)
      .filter((id) => !id.startsWith("recorded:")) ?? [];
  return <Field label="Model" name="model" options={options} {...input} />;
}

export function BudgetField(input: Partial<InputProps>) {
  return (
    <Field label="Budget ($)" name="budget" type="number" min="0.01" step="any" placeholder="Default" {...input} />
  );
}

export function RepositoryFilter({ value, onChange }: { value: string; onChange: (url: string) => void }) {
  const known = useRepositories().data?.items.map((item) => item.url) ?? [];
  return (
    <select aria-label="Filter by repository" value={value} onChange={(event) => onChange(event.target.value)}>
      <option value="">All repositories</option>
      {[...new Set([...known, value])].filter(Boolean).map((url) => (
        <option key={url} value={url}>
          {repositoryName(url)}
        </option>
      ))}
    </select>
  );
}

/** A button that acts at once, and says beside itself why that failed. */
export function ActionButton({
  act,
  look = "",
  children,
}: {
  act: () => Promise<unknown>;
  look?: string;
  children: ReactNode;
}) {
  const action = useAction(act);
  return (
    <>
      <button
        type="button"
        className={`button ${look}`}
        aria-busy={action.isPending}
        onClick={() => action.isPending || action.mutate()}
      >
        {children}
      </button>
      <Problem error={action.error} />
    </>
  );
}

export function ShownOnce({ label, value }: { label: string; value: string }) {
  const input = useRef<HTMLInputElement>(null);
  const [copied, setCopied] = useState(false);
  function copy() {
    // Over plain HTTP there is no clipboard, and the selection is the way to copy.
    input.current?.select();
    navigator.clipboard?.writeText(value).then(
      () => setCopied(true),
      () => setCopied(false),
    );
  }
  return (
    <div className="shown-once">
      <Field
        ref={input}
        label={label}
        hint="Copy it now. It is not shown again."
        value={value}
        readOnly
        autoFocus
        onFocus={(event) => event.target.select()}
      />
      <button type="button" className="button" onClick={copy}>
        {copied ? <CheckIcon /> : <CopyIcon />}
        {copied ? "Copied" : "Copy"}
      </button>
    </div>
  );
}
