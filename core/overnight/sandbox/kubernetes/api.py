"""The few calls that are made to the Kubernetes API, on plain JSON: the client's typed models take seconds to load."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import aiohttp
from kubernetes.aio import client, config

from overnight.errors import InputError, OvernightError
from overnight.sandbox.client import unreachable
from overnight.sandbox.kubernetes.pods import Pod
from overnight.text import headline

_SECONDS = 30
_FIXES = {
    HTTPStatus.UNAUTHORIZED: "Check the worker's service account, or KUBECONFIG.",
    HTTPStatus.NOT_FOUND: "Check OVERNIGHT_SANDBOX_NAMESPACE.",
}
_FIX = "Check the sandbox settings, and that the worker may get, list, create, patch and delete pods there."


class QuotaError(OvernightError):
    pass


class Api:
    def __init__(self, namespace: str, environ: Mapping[str, str]) -> None:
        self.namespace = namespace
        self._environ = environ
        self._client: client.ApiClient | None = None

    async def find(self, selector: str) -> list[Pod]:
        return [Pod(item) for item in (await self._call("GET", query={"labelSelector": selector}) or {})["items"]]

    async def get(self, name: str) -> Pod | None:
        found = await self._call("GET", name, tolerated=(HTTPStatus.NOT_FOUND,))
        return Pod(found) if found else None

    async def create(self, manifest: dict[str, Any]) -> Pod:
        return Pod(await self._call("POST", body=manifest) or {})

    async def change(self, pod: Pod, operations: list[dict[str, Any]]) -> Pod | None:
        """A JSON patch. None if the pod is gone, or one of the patch's tests fails."""
        same = {"op": "test", "path": "/metadata/uid", "value": pod.uid}
        lost = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY)
        changed = await self._call("PATCH", pod.name, body=[same, *operations], tolerated=lost)
        return Pod(changed) if changed else None

    async def delete(self, pod: Pod, *, if_unchanged: bool = False) -> None:
        same = {"uid": pod.uid} | ({"resourceVersion": pod.version} if if_unchanged else {})
        lost = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)
        await self._call("DELETE", pod.name, body={"preconditions": same}, tolerated=lost)

    async def close(self) -> None:
        if self._client:
            await self._client.close()  # type: ignore[no-untyped-call]
            self._client = None

    async def _call(
        self,
        method: str,
        name: str = "",
        *,
        query: Mapping[str, str] | None = None,
        body: object = None,
        tolerated: tuple[HTTPStatus, ...] = (),
    ) -> dict[str, Any] | None:
        api = self._client or await self._open()
        kind = "application/json-patch+json" if method == "PATCH" else "application/json"
        try:
            request = await api.param_serialize(
                method,
                f"/api/v1/namespaces/{self.namespace}/pods/{name}".rstrip("/"),
                query_params=list((query or {}).items()),
                header_params={"Accept": "application/json", "Content-Type": kind},
                body=body,
                auth_settings=["BearerToken"],
            )
            response = await api.call_api(*request, _request_timeout=_SECONDS)
            answer: dict[str, Any] = json.loads(await response.read())  # type: ignore[no-untyped-call]
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise unreachable(f"the Kubernetes API does not answer ({str(error) or 'timed out'})") from None
        if response.status < HTTPStatus.BAD_REQUEST:
            return answer
        if response.status in tolerated:
            return None
        raise self._refusal(response.status, headline(str(answer.get("message")), 1000).rstrip("."))

    def _refusal(self, status: int, said: str) -> OvernightError:
        # A quota that is new, or that many pods ask of at once, also answers with a conflict or has no status yet.
        if "quota" in said and "must specify" not in said:
            return QuotaError("sandbox_pending", f"the namespace's quota has no room ({said.rpartition(': ')[2]})")
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in (HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS):
            return unreachable(f"the Kubernetes API is failing ({said})")
        fix = _FIXES.get(HTTPStatus(status), _FIX)
        return InputError("sandbox_unusable", f"Kubernetes refused, in the namespace {self.namespace}: {said}. {fix}")

    async def _open(self) -> client.ApiClient:
        configuration = client.Configuration()
        path = self._environ.get("KUBECONFIG")
        try:
            if not path and "KUBERNETES_SERVICE_HOST" in self._environ:
                config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
            else:
                await config.load_kube_config(path, client_configuration=configuration)  # type: ignore[no-untyped-call]
        except (config.ConfigException, OSError) as error:
            fix = "Run in a pod with a service account, or set KUBECONFIG"
            raise InputError("sandbox_unusable", f"There is no Kubernetes to use: {error} {fix}.") from None
        self._client = self._client or client.ApiClient(configuration)
        return self._client
