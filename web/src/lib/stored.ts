import { useState } from "react";

/** State that outlives the page. Where the browser refuses storage, it is plain state. */
export function useStored<T>(area: "localStorage" | "sessionStorage", key: string, initial: T) {
  const name = `overnight.${key}`;
  const [value, setValue] = useState<T>(() => {
    try {
      return JSON.parse(window[area].getItem(name) ?? "null") ?? initial;
    } catch {
      return initial;
    }
  });
  function store(next: T) {
    setValue(next);
    try {
      window[area].setItem(name, JSON.stringify(next));
    } catch {
      // Full or forbidden: the value lasts as long as the page.
    }
  }
  return [value, store] as const;
}

/** Drafts belong to whoever wrote them: they outlast an expired session, but not a change of person. */
export function keepOnlyDraftsOf(person: string) {
  try {
    if (sessionStorage.getItem("overnight.person") !== person) sessionStorage.clear();
    sessionStorage.setItem("overnight.person", person);
  } catch {
    // Then none was stored.
  }
}
