"""What is searched, and that the index follows the files."""

import asyncio
import os
import random
import shutil

import pytest

from overnight.index import shelf, trees
from overnight.index.contents import MAX_FILE_BYTES
from overnight.index.encoders.choice import encoders_for
from overnight.index.searching import Index
from overnight.settings import load
from tests.fixtures.repos import commit, git
from tests.index.conftest import SHOP

KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA" * 4 + "\n"


def stored(local):
    return list(load(local.environ).home.glob("indexes/*/*"))


async def test_ignored_binary_huge_and_secret_files_stay_out_and_no_text_is_stored(local, make_repo, tmp_path):
    out = [
        ".env",
        ".env-prod",
        "prod-secrets.yaml",
        "deploy/.env.production",
        "id_rsa",
        "tls.key",
        "config/secrets.yml",
        "yarn.lock",
        "skipped/a.py",
    ]
    files = {name: f"needle {number}" for number, name in enumerate([*out, ".env.example", "secrets.py"])}
    files |= {"a.dat": b"needle\0", "huge.txt": "needle\n" * (MAX_FILE_BYTES // 6), "bundle.js": "needle;" * 5000}
    files |= {"conf.py": f'needle = """{KEY}"""', "pem.py": "needle = '-----BEGIN RSA PRIVATE KEY-----'"}
    repo = make_repo(
        files
        | {
            ".gitignore": "build/\n",
            ".overnightignore": "\ufeffskipped/\r\n!\r\n[z-a]\n" + "*a" * 30 + "b",
            "a" * 60: "",
        }
    )
    (repo / "build").mkdir()
    (repo / "build/made.py").write_text("needle = 'built'")
    (tmp_path / "outside.py").write_text("needle = 'outside'")
    (repo / "link.py").symlink_to(tmp_path / "outside.py")
    os.mkfifo(repo / "pipe.py")

    assert sorted(await local.paths(repo, "needle", 50)) == [".env.example", "pem.py", "secrets.py"]
    assert stored(local)
    assert not any(b"needl" in path.read_bytes() for path in stored(local))


async def test_a_subfolder_a_link_or_a_filter_is_no_way_round_the_rules(local, make_repo, tmp_path):
    files = dict.fromkeys(("sub/hidden.py", "sub/shown.py", ".aws/config", "moved/x.py"), "needle")
    repo = make_repo(files | {".overnightignore": "/sub/hidden.py", ".gitattributes": "*.py filter=own"})
    git(repo, "config", "filter.own.clean", f"touch {tmp_path}/ran; cat")
    git(repo, "config", "filter.own.required", "true")
    os.utime(repo / "sub/shown.py", (1, 1))
    (repo / "moved").rename(tmp_path / "outside")
    (tmp_path / "outside/x.py").write_text("needle = 'outside'")
    (repo / "moved").symlink_to(tmp_path / "outside")

    assert [await local.paths(repo / each, "needle") for each in ("", "sub", ".aws")] == [
        ["sub/shown.py"],
        ["shown.py"],
        [],
    ]
    assert not (tmp_path / "ran").exists()


async def test_any_encoding_and_any_path_give_the_right_lines(local, make_repo):
    text = "# Größe\n\n" + "step()\n" * 70 + "\n\ndef measure_{}():\n    pass\n"
    names = {"bom": "a b/ü.py", "crlf": "-tab\there.py", "wide": 'new\nline".py', "latin": os.fsdecode(b"\xff.py")}
    repo = make_repo(
        {
            names["bom"]: text.format("bom").encode("utf-8-sig"),
            names["crlf"]: text.format("crlf").replace("\n", "\r\n"),
            names["wide"]: text.format("wide").encode("utf-16"),
        }
    )
    (repo / names["latin"]).write_bytes(text.format("latin").encode("cp1252"))

    for kind, path in names.items():
        hit = (await local.search(repo, f"measure_{kind}")).hits[0]
        assert (hit.path, hit.end_line) == (path, 76)
        assert hit.text.endswith(f"def measure_{kind}():\n    pass")
    assert sorted(await local.paths(repo, "GRÖSSE")) == sorted(names.values())


async def test_uncommitted_edits_are_seen_and_the_repository_is_left_alone(local, make_repo):
    repo = make_repo(SHOP | {"shop/quiet.py": "calm = 1\n"})
    await local.update(repo)
    git(repo, "update-index", "--assume-unchanged", "shop/quiet.py")
    (repo / "shop/quiet.py").write_text("zebra = 3\n")
    (repo / "shop/garage.py").write_text("def zebra():\n    pass\n")
    (repo / "shop/new.py").write_text("zebra()\n")
    (repo / "shop/weather.py").unlink()
    before = {path: path.read_bytes() for path in (repo / ".git").rglob("*") if path.is_file()}

    assert sorted(await local.paths(repo, "zebra")) == ["shop/garage.py", "shop/new.py", "shop/quiet.py"]
    assert await local.paths(repo, "forecast brake calm") == []
    assert await local.paths(repo / "shop", "Ledger") == ["billing.py"]
    assert before == {path: path.read_bytes() for path in (repo / ".git").rglob("*") if path.is_file()}


async def test_copies_of_a_file_follow_the_likeliest_original(local, make_repo):
    repo = make_repo(dict.fromkeys(["a/vendor/rain.py", "src/weather/rain.py"], "def forecast(): pass"))

    assert await local.paths(repo, "forecast") == ["src/weather/rain.py", "a/vendor/rain.py"]


async def test_only_what_changed_is_read_and_embedded_on_any_branch(local, make_repo, embeddings, tmp_path):
    local.environ |= embeddings.environ()
    functions = [f"def {name}():\n" + f"    {name}()\n" * 40 for name in ("first", "second")]
    repo = make_repo(SHOP | {"long.py": "".join(functions)})

    async def work(folder=repo):
        embeddings.texts.clear()
        done = await local.update(folder)
        return done.files_read, done.chunks_embedded, len(embeddings.texts)

    assert await work() == (4, 5, 9)
    (repo / "long.py").write_text(functions[0].replace("first", "other") + "\n\n" + functions[1])
    assert await work() == (1, 1, 1)
    git(repo, "checkout", "-qb", "topic")
    commit(repo, {})
    git(repo, "worktree", "add", "-q", tmp_path / "main", "main")
    assert [await work(), await work(tmp_path / "main")] == [(0, 0, 0)] * 2
    git(repo, "mv", "shop/garage.py", "shop/workshop.py")
    assert await work() == (0, 0, 1)


@pytest.mark.parametrize("seed", range(2))
async def test_an_index_that_has_followed_edits_answers_as_a_fresh_one(local, tmp_path, embeddings, monkeypatch, seed):
    monkeypatch.setattr(shelf, "MAX_SMALL_PACKS", 2)
    monkeypatch.setattr(shelf, "_MIN_WASTE", 0)
    chance, words = random.Random(seed), ["car", "brake", "invoice", "rain", "city", "post", "CarPark", "größe"]
    encoders, followed, files = encoders_for(load(local.environ | embeddings.environ())), Index(tmp_path / "kept"), {}

    def text():
        lines = [f"def {chance.choice(words)}(): {' '.join(chance.sample(words, 2))}\n\n" for _ in range(40)]
        return "".join(lines[: chance.choice([0, 1, 5, 40])]).encode()

    async def answers(index, tree):
        return [(await index.search(tree, query, encoders, limit=30)).hits for query in ("car", "halt in the rain")]

    for step in range(16):
        for path in (f"{chance.choice(['a', 'tests'])}/{chance.choice(words[:3])}.vue" for _ in range(2)):
            files[path] = chance.choice([None, text(), text(), *list(files.values())[:1]])
        contents = {path: data for path, data in files.items() if data is not None}
        ids = {path: trees.id_of(data) for path, data in contents.items()}
        tree = trees.Tree(tmp_path, ids, {ids[path]: data for path, data in contents.items()})
        await (followed.update(tree, encoders) if step % 3 else answers(followed, tree))
        if step % 4 == 3:
            expected = await answers(Index(tmp_path / f"fresh{step}"), tree)
            assert expected[0]
            assert await answers(followed, tree) == await answers(Index(tmp_path / "kept"), tree) == expected
    assert len(followed.shelf.names()) <= 6


async def test_a_damaged_or_missing_index_is_made_again_even_by_several_at_once(local, make_repo, embeddings):
    local.environ |= embeddings.environ()
    repo = make_repo(SHOP)
    expected = await local.search(repo, "send an invoice")

    for damage in (lambda data: data[:-9], lambda data: data[:300] + b"\xff" * 8 + data[308:], lambda _: b""):
        for path in stored(local):
            data = path.read_bytes()
            path.unlink()
            path.write_bytes(damage(data))
        assert await local.search(repo, "send an invoice") == expected
    shutil.rmtree(stored(local)[0].parent)
    assert await asyncio.gather(*(local.search(repo, "send an invoice") for _ in range(3))) == [expected] * 3


async def test_empty_bare_and_sha256_repositories_work(local, make_repo, tmp_path):
    git(tmp_path, "init", "-q", "--object-format=sha256", "new")
    git(tmp_path, "clone", "-q", "--bare", make_repo(SHOP), "bare")

    assert (await local.search(tmp_path / "new", "rain")).notes == ["There is no searchable file."]
    assert (await local.update(tmp_path / "new")).files == 0
    commit(tmp_path / "new", {"a.txt": "rain"})
    (tmp_path / "new/b.txt").write_text("more rain")
    assert await local.paths(tmp_path / "new", "rain") == ["a.txt", "b.txt"]
    assert await local.paths(tmp_path / "bare", "rain") == ["shop/weather.py"]
