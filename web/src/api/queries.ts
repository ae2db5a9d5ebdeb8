import {
  keepPreviousData,
  QueryClient,
  type QueryKey,
  useInfiniteQuery,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { api, body, isPassing } from "./client";
import type { Prompt, Run } from "./types";

export const POLL_MS = 5000;
/** For a list with filters, which stays up while the next one loads. */
export const LIVE = { refetchInterval: POLL_MS, keep: true };

export const queries = new QueryClient({
  defaultOptions: {
    // A stack on this computer answers while the browser thinks that it is offline.
    queries: { networkMode: "always", staleTime: 2000, retry: (tries, error) => tries < 1 && isPassing(error) },
    mutations: { networkMode: "always" },
  },
});

/** Polling what has never loaded would swap its failure for a skeleton and back, again and again. */
const onceLoaded = (ms?: number) => (query: { state: { data: unknown } }) => query.state.data !== undefined && ms;

export function useGet<T>(
  queryKey: QueryKey,
  ask: () => Promise<{ data?: T }>,
  options: { refetchInterval?: number; staleTime?: number; enabled?: boolean; keep?: boolean } = {},
) {
  const { keep, refetchInterval, ...rest } = options;
  return useQuery<T>({
    queryKey,
    queryFn: () => body(ask()),
    refetchInterval: onceLoaded(refetchInterval),
    ...rest,
    ...(keep && { placeholderData: keepPreviousData }),
  });
}

type AskPage<T> = (cursor?: string) => Promise<{ data?: { items: T[]; nextCursor?: string | null } }>;

/** Every page of a list, for a view that needs all of it. */
export function useAll<T>(queryKey: QueryKey, ask: AskPage<T>, options: { refetchInterval?: number } = {}) {
  async function from(cursor?: string): Promise<T[]> {
    const { items, nextCursor } = await body(ask(cursor));
    return nextCursor ? [...items, ...(await from(nextCursor))] : items;
  }
  return useQuery({ queryKey, queryFn: () => from(), refetchInterval: onceLoaded(options.refetchInterval) });
}

export function usePages<T>(
  queryKey: QueryKey,
  ask: AskPage<T>,
  options: { refetchInterval?: number; keep?: boolean } = {},
) {
  return useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => body(ask(pageParam)),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.nextCursor,
    select: (data) => data.pages.flatMap((page) => page.items),
    refetchInterval: onceLoaded(options.refetchInterval),
    placeholderData: options.keep ? keepPreviousData : undefined,
  });
}

/** A change on the server, after which whatever is on the screen is read again. */
export function useAction<Input = void, Output = unknown>(act: (input: Input) => Promise<Output>) {
  return useMutation({ mutationFn: act, onSuccess: () => void queries.invalidateQueries() });
}

export const useInstallation = () =>
  useGet(["installation"], () => api.GET("/v1/installation"), { refetchInterval: 30_000 });
export const useRepositories = (refetchInterval?: number) =>
  useGet(["repositories"], () => api.GET("/v1/repositories"), { staleTime: 60_000, refetchInterval });
export const useModels = () => useGet(["models"], () => api.GET("/v1/models"), { staleTime: 60_000 });

export const ofAgent = (agentId: string) => ({ params: { path: { agentId } } });
export const ofRun = (run: Pick<Run, "id" | "agentId">) => ({
  params: { path: { agentId: run.agentId, runId: run.id } },
});

let unanswered = { wish: "", key: "" };

/** Sending the same wish again, after its answer was lost, must not do it twice. */
export async function once<T>(wish: unknown, send: (headers: Record<string, string>) => Promise<T>) {
  const text = JSON.stringify(wish);
  if (unanswered.wish !== text) unanswered = { wish: text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const answer = await send({ "Idempotency-Key": unanswered.key });
  unanswered = { wish: "", key: "" };
  return answer;
}

/** Steers, answers or follows up: the server knows which. */
export function tell(agentId: string, prompt: Prompt) {
  return once([agentId, prompt], (headers) =>
    api.POST("/v1/agents/{agentId}/runs", { ...ofAgent(agentId), body: { prompt, delivery: "steer" }, headers }),
  );
}
