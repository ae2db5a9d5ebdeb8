import type { Icon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { useMe } from "../lib/page";
import { Empty, Loaded, type Query } from "./States";
import type { Tone } from "./Text";

export function Section({
  title,
  about,
  action,
  children,
}: {
  title: string;
  about?: ReactNode;
  action?: ReactNode;
  children?: ReactNode;
}) {
  return (
    <section className="section stack" aria-label={title}>
      <header className="row">
        <div className="grow">
          <h2>{title}</h2>
          {about && <p className="muted">{about}</p>}
        </div>
        {action}
      </header>
      {children}
    </section>
  );
}

type RecordsProps<T> = {
  query: Query<{ items: T[] } | T[]>;
  what: string;
  icon: Icon;
  /** What to do when there are none. */
  hint: string;
  footer?: ReactNode;
  /** Renders a `Row` with a key. */
  children: (item: T) => ReactNode;
};

export function Records<T>({ query, what, icon, hint, footer, children }: RecordsProps<T>) {
  return (
    <div className="card">
      <Loaded query={query} what={`the ${what}`} rows={2}>
        {(data) => {
          const items = Array.isArray(data) ? data : data.items;
          return items.length ? (
            <ul className="records">{items.map(children)}</ul>
          ) : (
            <Empty icon={icon} title={`No ${what}`}>
              {hint}
            </Empty>
          );
        }}
      </Loaded>
      {footer}
    </div>
  );
}

export function Row({ title, note, children }: { title: ReactNode; note?: ReactNode; children?: ReactNode }) {
  return (
    <li>
      <div className="grow">
        <strong>{title}</strong>
        {note && <small>{note}</small>}
      </div>
      {children && <div className="row">{children}</div>}
    </li>
  );
}

/** The figure that it pictures is always written beside it. */
export function Meter({ share, tone }: { share: number; tone: Tone }) {
  return (
    <div className={`meter ${tone}`} aria-hidden>
      <div style={{ width: `${Math.min(share, 1) * 100}%` }} />
    </div>
  );
}

export function Fact({ name, children }: { name: string; children: ReactNode }) {
  return children ? (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  ) : null;
}

export function Callout({
  tone,
  title,
  actions,
  children,
}: {
  tone: Tone;
  title: string;
  actions?: ReactNode;
  children: ReactNode;
}) {
  const { mayWork } = useMe();
  return (
    <section className={`callout stack tight ${tone}`} aria-label={title}>
      <h2>{title}</h2>
      {children}
      {mayWork && actions && <div className="row">{actions}</div>}
    </section>
  );
}
