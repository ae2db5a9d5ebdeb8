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

/** Drafts belong to whoever was signed in. */
export function forgetDrafts() {
  try {
    sessionStorage.clear();
  } catch {
    // Then none was stored.
  }
}
