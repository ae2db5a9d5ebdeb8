import { AlertIcon, type Icon, TelescopeIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { isPassing } from "../api/client";
import { Sentence } from "./Text";

export function Empty({
  icon: Picture,
  title,
  children,
  action,
}: {
  icon: Icon;
  title: string;
  children?: ReactNode;
  action?: ReactNode;
}) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Picture size={20} />
      </span>
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

/** A whole page, with the way back to a list. */
export function NoSuch({ what, list = "agents", children }: { what: string; list?: string; children: ReactNode }) {
  const back = (
    <Link href={list === "agents" ? "/" : `/${list}`} className="button">
      Go to the {list}
    </Link>
  );
  return (
    <div className="page">
      <Empty icon={TelescopeIcon} title={`There is no such ${what}`} action={back}>
        {children}
      </Empty>
    </div>
  );
}

export function Loading({ rows = 4 }: { rows?: number }) {
  return (
    <div className="skeleton" role="status" aria-label="Loading">
      {Array.from({ length: rows }, (_, row) => row).map((row) => (
        <div key={row} />
      ))}
    </div>
  );
}

export function Failure({ what, error, retry }: { what: string; error: Error; retry: () => void }) {
  const action = isPassing(error) && (
    <button type="button" className="button" onClick={() => retry()}>
      Try again
    </button>
  );
  return (
    <div role="alert" className="failure">
      <Empty icon={AlertIcon} title={`Could not load ${what}`} action={action}>
        <Sentence text={error.message} />
      </Empty>
    </div>
  );
}

/** Why an action failed, beside the control that asked for it. */
export function Problem({ error }: { error?: { message: string } | null }) {
  return error ? (
    <p className="problem" role="alert">
      <AlertIcon />
      <span>
        <Sentence text={error.message} />
      </span>
    </p>
  ) : null;
}

export type Query<T> = { data: T | undefined; error: Error | null; refetch: () => unknown };

/** Data that was once loaded stays up while a refresh fails. */
export function Loaded<T>({
  query,
  what,
  rows,
  children,
}: {
  query: Query<T>;
  what: string;
  rows?: number;
  children: (data: T) => ReactNode;
}) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Failure what={what} error={query.error} retry={query.refetch} /> : <Loading rows={rows} />;
}

export function More({
  pages,
}: {
  pages: {
    hasNextPage: boolean;
    isFetchingNextPage: boolean;
    isFetchNextPageError: boolean;
    fetchNextPage: () => unknown;
  };
}) {
  if (!pages.hasNextPage) return null;
  const label = pages.isFetchNextPageError ? "That failed. Try again" : "Show more";
  return (
    <button type="button" className="more" onClick={() => pages.isFetchingNextPage || pages.fetchNextPage()}>
      {pages.isFetchingNextPage ? "Loading…" : label}
    </button>
  );
}
