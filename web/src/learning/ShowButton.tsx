import { api } from "../api/client";
import { ActionButton } from "../ui/Fields";

export function ShowButton({ id }: { id: string }) {
  const params = { path: { decisionId: id } };
  return (
    <ActionButton act={() => api.POST("/v1/learning/decisions/{decisionId}/show", { params })}>Show it</ActionButton>
  );
}
