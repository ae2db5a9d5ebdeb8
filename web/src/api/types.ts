import type { components, paths } from "./schema";

type Schemas = components["schemas"];
type Answer<Route> = Route extends { get: { responses: { 200: { content: { "application/json": infer T } } } } }
  ? T
  : never;

export type Got<Path extends keyof paths> = Answer<paths[Path]>;
export type Item<Path extends keyof paths> = Got<Path> extends { items: (infer T)[] } ? T : never;

export type Me = Got<"/v1/me">;
export type Role = Me["role"];
export type Agent = Item<"/v1/agents">;
export type Run = Item<"/v1/runs">;
export type Receipt = NonNullable<Run["verification"]>;
export type Verdict = Receipt["verdict"];
export type PlanStep = Schemas["PlanStep"];
export type Checkpoint = Item<"/v1/agents/{agentId}/checkpoints">;
export type ChangedFile = Got<"/v1/agents/{agentId}/diff">["files"][number];
export type Prompt = Schemas["Prompt"];
export type Review = Item<"/v1/reviews">;
export type Finding = Item<"/v1/findings">;
