import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { api, body } from "../api/client";
import { once, POLL_MS, queries, useGet } from "../api/queries";
import type { Got, Item } from "../api/types";

export type Project = Item<"/v1/projects">;
export type Task = Item<"/v1/projects/{projectId}/tasks">;
export type TaskState = Task["state"];
export type Node = Got<"/v1/projects/{projectId}/graph">["nodes"][number];
export type Batch = Item<"/v1/projects/{projectId}/batches">;

const BRISK_MS = 1500;
/** Beyond this many tasks, the graph is too heavy to read briskly. */
const LARGE = 200;

export const ofProject = (projectId: string) => ({ params: { path: { projectId } } });

/** Without those that were dropped. */
export const taskCount = ({ tasks }: Project) =>
  Object.values(tasks).reduce((sum, number) => sum + number, 0) - (tasks.dropped ?? 0);

export const partKey = (project: Project, ...name: string[]) => ["project parts", project.id, ...name];
export const whileLive = (project: Project) => ({ refetchInterval: project.finishedAt ? undefined : POLL_MS });

/** Its parts are read again whenever it moves, so they agree with it, and its end is the last that they show. */
export function useProject(id: string) {
  const query = useQuery({
    queryKey: ["project", id],
    queryFn: () => body(api.GET("/v1/projects/{projectId}", ofProject(id))),
    refetchInterval: ({ state: { data } }) =>
      data && !data.finishedAt && (data.state === "working" && taskCount(data) <= LARGE ? BRISK_MS : POLL_MS),
  });
  const { data } = query;
  const position = data && JSON.stringify([data.state, data.tasks, data.agents.map((agent) => agent.id)]);
  const cancelRefetch = data?.state !== "working";
  const before = useRef(position);
  useEffect(() => {
    if (before.current && before.current !== position)
      void queries.invalidateQueries({ queryKey: ["project parts", id] }, { cancelRefetch });
    before.current = position;
  }, [id, position, cancelRefetch]);
  return query;
}

export const useGraph = (project: Project) =>
  useGet(
    partKey(project, "graph"),
    () => api.GET("/v1/projects/{projectId}/graph", ofProject(project.id)),
    whileLive(project),
  );

export function tellProject(id: string, text: string) {
  return once([id, text], (headers) =>
    api.POST("/v1/projects/{projectId}/messages", { ...ofProject(id), body: { text }, headers }),
  );
}
