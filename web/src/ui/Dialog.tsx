import { XIcon } from "@primer/octicons-react";
import * as Primitive from "@radix-ui/react-dialog";
import { type ReactNode, useRef, useState } from "react";
import { useAction } from "../api/queries";
import { type Fields, fields } from "../lib/forms";
import { Problem } from "./States";

type Props = { title: string; about?: ReactNode; wide?: boolean; onClose: () => void; children?: ReactNode };

/** Open for as long as it is rendered. */
export function Dialog({ title, about, wide, onClose, children }: Props) {
  const [opener] = useState(() => {
    // A menu's item is gone by the time the dialog closes; its button is not.
    const button = document.activeElement?.closest("[role=menu]")?.getAttribute("aria-labelledby");
    return button ? document.getElementById(button) : document.activeElement;
  });
  const content = useRef<HTMLDivElement>(null);
  return (
    <Primitive.Root open onOpenChange={onClose}>
      <Primitive.Portal>
        {/* Radix's own overlay injects a style element, which the content security policy refuses. */}
        <div className="backdrop">
          <Primitive.Content
            className={wide ? "dialog wide" : "dialog"}
            {...(!about && { "aria-describedby": undefined })}
            // A stray click must not discard typed text, or a key that is shown only once.
            onInteractOutside={(event) => content.current?.querySelector("input, textarea") && event.preventDefault()}
            ref={content}
            onCloseAutoFocus={(event) => {
              event.preventDefault();
              if (opener instanceof HTMLElement) opener.focus();
            }}
          >
            <Primitive.Title>{title}</Primitive.Title>
            {about && <Primitive.Description className="muted">{about}</Primitive.Description>}
            {children}
            <Primitive.Close className="button quiet icon dialog-close" aria-label="Close">
              <XIcon />
            </Primitive.Close>
          </Primitive.Content>
        </div>
      </Primitive.Portal>
    </Primitive.Root>
  );
}

type FormProps<T> = Props & {
  submit: string;
  danger?: boolean;
  act: (form: Fields) => Promise<T>;
  /** Shown in place of the form once it has succeeded. Without it, the dialog closes. */
  result?: (outcome: T) => ReactNode;
};

export function FormDialog<T>({ submit, danger, act, result, children, ...dialog }: FormProps<T>) {
  const action = useAction(act);
  if (result && action.isSuccess) {
    return (
      <Dialog {...dialog}>
        {result(action.data)}
        <div className="row end">
          <button type="button" className="button" onClick={dialog.onClose}>
            Done
          </button>
        </div>
      </Dialog>
    );
  }
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          if (!action.isPending)
            action.mutate(fields(event.currentTarget), { onSuccess: result ? undefined : dialog.onClose });
        }}
      >
        {children}
        <Problem error={action.error} />
        <div className="row end">
          <button type="button" className="button" onClick={dialog.onClose}>
            {danger ? "Go back" : "Cancel"}
          </button>
          <button type="submit" className={danger ? "button danger" : "button primary"} aria-busy={action.isPending}>
            {submit}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

/** A button that opens a form. */
export function FormButton<T>({
  label,
  look = "",
  ...form
}: Omit<FormProps<T>, "onClose"> & { label: ReactNode; look?: string }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={`button ${look}`} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label}
      </button>
      {open && <FormDialog {...form} onClose={() => setOpen(false)} />}
    </>
  );
}

export function Remove({
  verb = "Remove",
  name,
  about,
  act,
}: {
  verb?: string;
  name: string;
  about: string;
  act: () => Promise<unknown>;
}) {
  const label = (
    <>
      {verb}
      <span className="unseen"> {name}</span>
    </>
  );
  return (
    <FormButton label={label} look="quiet" title={`${verb} ${name}?`} about={about} submit={verb} danger act={act} />
  );
}
