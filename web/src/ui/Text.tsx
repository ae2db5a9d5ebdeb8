import type { ReactNode } from "react";
import { isWebLink } from "../lib/format";

/** A message of the server's, in which backticks mark commands and names. */
export function Sentence({ text }: { text: string }) {
  // biome-ignore lint/suspicious/noArrayIndexKey: the parts of one text never move
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const UNITS = [
  ["year", 31_536_000],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function Time({ at, full }: { at: string; full?: boolean }) {
  const date = new Date(at);
  const seconds = (date.getTime() - Date.now()) / 1000;
  const unit = UNITS.find(([, size]) => Math.abs(seconds) >= size);
  const near = unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : "just now";
  return (
    <time dateTime={at} title={exact.format(date)}>
      {full ? exact.format(date) : near}
    </time>
  );
}

/** A link that someone else chose: only to the web, and without telling where it came from. */
export function Outside({
  href,
  className,
  children,
}: {
  href?: string | null;
  className?: string;
  children?: ReactNode;
}) {
  if (!isWebLink(href)) return <span>{children}</span>;
  return (
    <a href={href} className={className} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

export function Output({ text, label }: { text: string; label: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <section className="output" tabIndex={0} aria-label={label}>
      <pre>{text}</pre>
    </section>
  );
}

export type Tone = "good" | "bad" | "warn" | "accent" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}
