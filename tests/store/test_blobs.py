"""One suite for the folder and for S3."""

import asyncio
import os
import random

import pytest

from overnight.errors import InputError, UnavailableError
from overnight.settings import load
from overnight.store.blobs import check_blobs, open_blobs


@pytest.fixture
def blobs_with(monkeypatch, tmp_path):
    def make(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return open_blobs(load(os.environ | {"OVERNIGHT_HOME": str(tmp_path)}))

    return make


@pytest.fixture(params=["folder", "S3"])
def blobs(request, blobs_with):
    return blobs_with(request.getfixturevalue("s3") if request.param == "S3" else {})


@pytest.mark.parametrize("size", [0, 1, 9 * 2**20])
async def test_bytes_come_back_as_they_were(blobs, size):
    data = random.Random(size).randbytes(size)

    await blobs.put("logs/a b+c%é.log", b"earlier")
    await blobs.put("logs/a b+c%é.log", data)

    assert await blobs.get("logs/a b+c%é.log") == data
    assert await blobs.names("logs") == ["a b+c%é.log"]


async def test_a_prefix_means_whole_parts(blobs):
    for key in ("run/b", "run/a", "run/deep/c", "run2/d"):
        await blobs.put(key, b"x")
    assert await blobs.names("run") == ["a", "b"]

    await blobs.delete("run/a")
    assert await blobs.names("run") == ["b"]
    await blobs.delete("run")
    await blobs.delete("never")

    assert [await blobs.get(key) for key in ("run/b", "run/deep/c", "run2/d")] == [None, None, b"x"]
    assert await blobs.names("run") == []


async def test_a_list_goes_past_one_page(blobs):
    names = [f"{number:04}" for number in range(1001)]

    await asyncio.gather(*(blobs.put(f"many/{name}", b"") for name in names))

    assert await blobs.names("many") == names


@pytest.mark.parametrize("key", ["", "/a", "a/../b"])
async def test_a_key_cannot_leave_the_store(blobs, key):
    with pytest.raises(ValueError, match="not a blob key"):
        await blobs.delete(key)


@pytest.mark.parametrize("wrong", [{"AWS_SECRET_ACCESS_KEY": "hunter2"}, {"OVERNIGHT_BLOB_URL": "s3://no-such-bucket"}])
async def test_a_store_that_cannot_be_used_is_not_taken_for_an_empty_one(blobs_with, s3, wrong):
    with pytest.raises(UnavailableError, match="OVERNIGHT_BLOB_URL") as caught:
        await blobs_with(s3 | wrong).get("snapshots/x")

    assert "hunter2" not in caught.value.message


async def test_the_check_leaves_nothing_and_names_a_folder_that_cannot_be_made(blobs_with, tmp_path):
    await check_blobs(blobs_with({"OVERNIGHT_BLOB_URL": (tmp_path / "my blobs").as_uri()}))
    assert list((tmp_path / "my blobs/probes").iterdir()) == []

    with pytest.raises(InputError, match="Not a directory"):
        await check_blobs(blobs_with({"OVERNIGHT_BLOB_URL": "file:///dev/null/blobs"}))
