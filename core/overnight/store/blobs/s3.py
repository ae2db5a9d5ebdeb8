"""Blobs in S3, or in a store that speaks its protocol."""

import asyncio
from collections.abc import Callable, Iterator
from typing import TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from overnight.errors import InputError, UnavailableError
from overnight.settings import Settings
from overnight.store.blobs.keys import checked
from overnight.text import headline

T = TypeVar("T")

_FIX = "Check OVERNIGHT_BLOB_URL, OVERNIGHT_BLOB_ENDPOINT and the AWS credentials; the bucket must exist."


class S3Blobs:
    def __init__(self, bucket: str, prefix: str, settings: Settings) -> None:
        self.name = f"s3://{bucket}/{prefix}"
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        config = Config(
            connect_timeout=10,
            read_timeout=60,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=32,
            # By default boto3 wraps uploads in a framing that some compatible stores keep as part of the object.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            s3={"addressing_style": "path" if settings.blob_endpoint else "auto"},
        )
        try:
            self._client = boto3.Session().client("s3", endpoint_url=settings.blob_endpoint, config=config)
        except (BotoCoreError, ValueError) as error:
            raise InputError("blob_store_unusable", f"Could not use {self.name}: {error}. {_FIX}") from None

    async def put(self, key: str, data: bytes) -> None:
        await self._on(key, lambda path: self._client.put_object(Bucket=self._bucket, Key=path, Body=data))

    async def get(self, key: str) -> bytes | None:
        return await self._on(key, self._read)

    async def names(self, prefix: str) -> list[str]:
        return await self._on(prefix, lambda path: sorted(key.rpartition("/")[2] for key in self._under(path, "/")))

    async def delete(self, key: str) -> None:
        await self._on(key, self._delete)

    def _read(self, path: str) -> bytes | None:
        try:
            return self._client.get_object(Bucket=self._bucket, Key=path)["Body"].read()
        except self._client.exceptions.NoSuchKey:
            return None

    def _delete(self, path: str) -> None:
        # One by one: a bulk delete needs a checksum header on which compatible stores disagree.
        for key in [*self._under(path), path]:
            self._client.delete_object(Bucket=self._bucket, Key=key)

    def _under(self, path: str, delimiter: str = "") -> Iterator[str]:
        lister = self._client.get_paginator("list_objects_v2")
        for page in lister.paginate(Bucket=self._bucket, Prefix=f"{path}/", Delimiter=delimiter):
            yield from (item["Key"] for item in page.get("Contents", ()))

    async def _on(self, key: str, operation: Callable[[str], T]) -> T:
        try:
            return await asyncio.to_thread(operation, self._prefix + checked(key))
        except (BotoCoreError, ClientError) as error:
            reason = headline(str(error), 300).rstrip(".")
            raise UnavailableError("storage_failed", f"Could not use {self.name}: {reason}. {_FIX}") from None
