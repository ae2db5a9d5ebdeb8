import { createContext, use, useEffect, useSyncExternalStore } from "react";
import { useSearchParams } from "wouter";
import type { Me } from "../api/types";

export const MeContext = createContext<Me | null>(null);

export function useMe() {
  const me = use(MeContext);
  if (!me) throw new Error("Nobody is signed in.");
  return { ...me, isAdmin: me.role === "admin", mayWork: me.role !== "viewer" };
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Overnight`;
  }, [title]);
}

/** A filter that lives in the URL, so that a view can be shared and survives a reload. */
export function useParameter(name: string) {
  const [parameters, setParameters] = useSearchParams();
  function set(value: string) {
    const next = new URLSearchParams(location.search);
    if (value) next.set(name, value);
    else next.delete(name);
    setParameters(next, { replace: true });
  }
  return [parameters.get(name) ?? "", set] as const;
}

function onVisibilityChange(notify: () => void) {
  document.addEventListener("visibilitychange", notify);
  return () => document.removeEventListener("visibilitychange", notify);
}

export const useIsVisible = () => useSyncExternalStore(onVisibilityChange, () => !document.hidden);
