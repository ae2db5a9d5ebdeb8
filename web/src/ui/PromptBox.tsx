import { ImageIcon, XIcon } from "@primer/octicons-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { useAction } from "../api/queries";
import type { Prompt } from "../api/types";
import { type Fields, fields } from "../lib/forms";
import { MOD, submitOnModEnter } from "../lib/keyboard";
import { useStored } from "../lib/stored";
import { Problem } from "./States";

const TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGES = 5;
const MAX_BYTES = 15e6;
const REFUSED = { message: "Attach up to 5 images: PNG, JPEG, GIF or WebP, of at most 15 MB each." };

/** By draft. They are too large for the browser's storage, so they last until a reload. */
const attached = new Map<string, string[]>();

type Props = {
  id: string;
  /** Names the draft, which survives a reload. */
  draft: string;
  label: string;
  placeholder: string;
  submit: string;
  act: (prompt: Prompt, form: Fields) => Promise<unknown>;
  /** Shown once a person begins to write. */
  options?: ReactNode;
  extra?: ReactNode;
};

export function PromptBox({ id, draft, label, placeholder, submit, act, options, extra }: Props) {
  const [text, setText] = useStored("sessionStorage", `draft.${draft}`, "");
  const [images, setImages] = useState(attached.get(draft) ?? []);
  useEffect(() => void attached.set(draft, images), [draft, images]);
  const [refused, setRefused] = useState(false);
  const [begun, setBegun] = useState(text !== "");
  const picker = useRef<HTMLInputElement>(null);
  const action = useAction(async (form: Fields) => {
    await act({ text, images: images.map((url) => ({ data: url.slice(url.indexOf(",") + 1) })) }, form);
    setText("");
    setImages([]);
    attached.delete(draft);
    setRefused(false);
  });

  async function attach(files: File[]) {
    const fit = files
      .filter((file) => TYPES.includes(file.type) && file.size <= MAX_BYTES)
      .slice(0, MAX_IMAGES - images.length);
    const read = (await Promise.all(fit.map(dataUrl))).filter(Boolean);
    setRefused(read.length < files.length);
    setImages((before) => [...new Set([...before, ...read])].slice(0, MAX_IMAGES));
  }

  return (
    <form
      className="prompt"
      onSubmit={(event) => {
        event.preventDefault();
        if (text.trim() && !action.isPending) action.mutate(fields(event.currentTarget));
      }}
    >
      <textarea
        id={id}
        aria-label={label}
        placeholder={placeholder}
        required
        readOnly={action.isPending}
        value={text}
        onFocus={() => setBegun(true)}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => (event.key === "Escape" ? event.currentTarget.blur() : submitOnModEnter(event))}
        onPaste={(event) => event.clipboardData.files.length && attach([...event.clipboardData.files])}
        onDrop={(event) => {
          if (!event.dataTransfer.files.length) return;
          event.preventDefault();
          attach([...event.dataTransfer.files]);
        }}
      />
      {images.length > 0 && (
        <ul className="attachments">
          {images.map((url, index) => (
            <li key={url}>
              <img src={url} alt={`Attachment ${index + 1}`} />
              <button
                type="button"
                className="button icon"
                aria-label={`Remove attachment ${index + 1}`}
                onClick={() => setImages(images.filter((other) => other !== url))}
              >
                <XIcon size={12} />
              </button>
            </li>
          ))}
        </ul>
      )}
      {begun && options}
      <Problem error={action.error ?? (refused ? REFUSED : null)} />
      <div className="row">
        <button
          type="button"
          className="button quiet icon"
          aria-label="Attach images"
          title="Attach or paste images"
          onClick={() => picker.current?.click()}
        >
          <ImageIcon />
        </button>
        <input
          ref={picker}
          type="file"
          hidden
          multiple
          accept={TYPES.join()}
          onChange={(event) => {
            attach([...(event.target.files ?? [])]);
            event.target.value = "";
          }}
        />
        {extra}
        <span className="grow" />
        <kbd className="desktop">{MOD} Enter</kbd>
        <button type="submit" className="button primary" aria-busy={action.isPending}>
          {submit}
        </button>
      </div>
    </form>
  );
}

function dataUrl(file: File) {
  return new Promise<string>((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(String(reader.result ?? ""));
    reader.readAsDataURL(file);
  });
}
