/** A form's values, where an empty field is an absent one. */
export function fields(form: HTMLFormElement) {
  const data = new FormData(form);
  const raw = (name: string) => String(data.get(name) ?? "");
  const text = (name: string) => raw(name).trim();
  return {
    raw,
    text,
    optional: (name: string) => text(name) || undefined,
    number: (name: string) => (text(name) ? Number(text(name)) : undefined),
    checked: (name: string) => data.has(name),
    lines: (name: string) =>
      text(name)
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean),
  };
}

export type Fields = ReturnType<typeof fields>;

/** What the forms for a task, a fork and resuming have in common. */
export function modelAndBudget(form: Fields) {
  const id = form.optional("model");
  return { model: id ? { id } : undefined, limits: { maxCostUsd: form.number("budget") } };
}
