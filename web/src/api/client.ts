import createClient from "openapi-fetch";
import type { paths } from "./schema";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const SIGNED_OUT = "overnight:signed-out";
const UNREACHABLE = "The server did not answer. Check your connection, and that Overnight is running.";

let csrfToken = "";

export function setCsrfToken(token: string) {
  csrfToken = token;
}

/** Like `fetch`, but every failure is an `ApiError` with a message for people. */
export async function send(request: Request): Promise<Response> {
  if (request.method !== "GET") request.headers.set("X-CSRF-Token", csrfToken);
  const response = await fetch(request).catch((error) => {
    throw request.signal.aborted ? error : new ApiError(0, "unreachable", UNREACHABLE);
  });
  if (response.ok) return response;
  const error = (await response.json().catch(() => null))?.error;
  if (response.status === 401 && csrfToken) dispatchEvent(new Event(SIGNED_OUT));
  const fallback = `The server answered ${response.status}. Try again; if it goes on, ask an admin to read its log.`;
  throw new ApiError(response.status, error?.code ?? "unknown", error?.message ?? fallback);
}

export const api = createClient<paths>({ fetch: send });

/** The body of an answer. `send` has thrown for anything but success. */
export async function body<T>(answer: Promise<{ data?: T }>): Promise<T> {
  return (await answer).data as T;
}

export function hasCode(error: unknown, code: string) {
  return error instanceof ApiError && error.code === code;
}

/** Whether asking again could help. */
export function isPassing(error: unknown) {
  return !(error instanceof ApiError) || error.status === 0 || error.status === 429 || error.status >= 500;
}
