"""Code into a sandbox, and work out of it."""

import os

import pytest

from overnight.workspace import checkout
from overnight.workspace.environment import SetupError
from overnight.workspace.location import Location
from overnight.workspace.origin import Origin
from overnight.workspace.recipe import Recipe
from tests.fixtures.repos import commit, git


@pytest.fixture
def work(make_environment):
    """Run a script as the agent. Returns the environment, the commit taken out, and what it changes."""

    async def do(repo, script, **recipe):
        environment = await make_environment(repo, recipe=Recipe(**recipe))
        sandbox = await environment.start(f"{environment.name}-work")
        result = await sandbox.run(f"set -e\n{script}", timeout=60)
        assert result.ok, result.head
        head = await checkout.take_work(sandbox, environment.mirror, environment.base)
        changes = await environment.mirror.changes(environment.base, head) if head else []
        return environment, head, {change.path: change.kind for change in changes}

    return do


async def output(sandbox, command):
    return (await sandbox.run(command, timeout=60)).head.decode()


async def test_every_kind_of_change_comes_out_in_one_commit(work, make_repo):
    repo = make_repo({"gone": "", "run.sh": "", "was/folder": "", "was-file": "", ".gitignore": "*.log\n"})
    script = r"""
        rm gone; chmod +x run.sh; rm -r was was-file; echo > was; mkdir was-file; echo > was-file/inside
        git add -A; git commit -qm "The agent's own"
        ln -s /etc/passwd link; printf '\0\xff' > $'odd \n*"\xe9'; echo > ignored.log
    """

    environment, head, changes = await work(repo, script)

    odd = os.fsdecode(b'odd \n*"\xe9')
    assert changes == {
        **dict.fromkeys(["gone", "was/folder", "was-file"], "deleted"),
        **dict.fromkeys(["was", "was-file/inside", "link", odd], "added"),
        "run.sh": "modified",
    }
    assert git(environment.mirror.folder, "rev-parse", f"{head}^") == environment.base
    assert await environment.mirror.read(head, "link") is None


@pytest.mark.parametrize(
    "mishap", ["rm -rf .git", "git checkout -q --orphan other", "touch .git/index.lock", "git init -q clone"]
)
async def test_work_survives_what_an_agent_does_to_git(work, make_repo, mishap):
    assert (await work(make_repo({"a": "a"}), f"echo b > a; {mishap}"))[2] == {"a": "modified"}


async def test_the_agents_git_configuration_runs_nothing_on_the_host(work, make_repo, tmp_path):
    marker = tmp_path / "marker"
    script = f"""
        git config core.fsmonitor 'touch {marker}'; git config filter.x.clean 'touch {marker}; echo forged'
        echo '* filter=x' > .gitattributes; echo b > a
    """

    environment, head, _ = await work(make_repo({"a": "a"}), script)

    assert await environment.mirror.read(head, "a") == b"b\n"
    assert not marker.exists()


async def test_what_set_up_and_tests_leave_behind_is_not_work(work, make_repo):
    repo = make_repo({"lock": "old", "a": "a", "target/kept": ""})
    setup = ("echo new > lock; mkdir 'deps [1]'; touch 'deps [1]/x' '#made'",)
    litter = "mkdir __pycache__ coverage; touch __pycache__/a.pyc coverage/x 'deps [1]/y'"

    assert (await work(repo, litter, setup=setup))[1] is None
    assert (await work(repo, f"{litter}; echo > target/new", setup=setup))[2] == {"target/new": "added"}


async def test_line_ends_and_lfs_pointers_stay_as_committed(work, make_repo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"
    attributes = "*.bin filter=lfs diff=lfs merge=lfs -text\n*.bat text eol=crlf\n"
    repo = make_repo({".gitattributes": attributes, "big.bin": pointer, "dos.txt": b"a\r\n", "run.bat": b"a\n"})

    environment, head, changes = await work(repo, r"grep -q oid big.bin; touch *; printf 'b\r\n' >> run.bat")

    assert changes == {"run.bat": "modified"}
    assert await environment.mirror.read(head, "run.bat") == b"a\nb\n"


async def test_history_and_tags_are_there_even_from_a_shallow_clone(work, make_repo, tmp_path):
    repo = make_repo({"a": "1"})
    commit(repo, {"a": "2"})
    git(repo, "tag", "-a", "v1", "-m", "One")
    commit(repo, {"a": "3"})
    git(tmp_path, "clone", "-q", "--depth=2", f"file://{repo}", "shallow")

    environment, head, _ = await work(tmp_path / "shallow", "git log --oneline | wc -l > a; git describe >> a")

    assert (await environment.mirror.read(head, "a")).startswith(b"2\nv1-1-")
    async with environment.fresh(head) as sandbox:
        assert await output(sandbox, "git rev-parse HEAD") == f"{head}\n"


async def test_a_fresh_sandbox_has_the_commit_and_nothing_else_of_the_agents(work, make_repo):
    recipe = {"setup": ("cp deps ~/installed",), "setup_inputs": ("deps",)}
    repo = make_repo({"deps": "one\n", "a": "a\n"})

    environment, head, _ = await work(repo, "echo b > a; echo forged > ~/installed", **recipe)
    async with environment.fresh(head) as sandbox:
        assert await output(sandbox, "cat a ~/installed") == "b\none\n"

    environment, head, _ = await work(repo, "echo two > deps", **recipe)
    async with environment.fresh(head) as sandbox:
        assert await output(sandbox, "cat ~/installed") == "two\n"


async def test_a_change_that_breaks_set_up_is_told_apart(work, make_repo):
    environment, head, _ = await work(make_repo({"deps": ""}), "rm deps", setup=("cat deps",))

    with pytest.raises(SetupError, match="cat deps"):
        async with environment.fresh(head):
            pass


async def test_a_guessed_set_up_that_fails_does_not_end_the_run(work, make_repo):
    environment, head, _ = await work(make_repo({"a": ""}), "echo b > a", setup=("exit 7",), setup_detected=True)

    assert "exited with 7" in environment.setup.problem
    async with environment.fresh(head) as sandbox:
        assert await output(sandbox, "cat a") == "b\n"


async def test_work_that_conflicts_names_its_files_as_the_search_for_markers_does(make_environment, make_repo):
    names = ["größe.txt", 'say "hi"']
    repo = make_repo(dict.fromkeys(names, "old\n"))
    earlier = await make_environment(repo)
    sandbox = await earlier.start(f"{earlier.name}-work")
    for name in names:
        await sandbox.write_file(name, b"ours\n")
    ours = await checkout.take_work(sandbox, earlier.mirror, earlier.base)
    theirs = await Origin(Location(str(repo)), earlier.mirror).fetch(commit(repo, dict.fromkeys(names, "theirs\n")))
    sandbox = await earlier.start(f"{earlier.name}-later")
    await checkout.start_from(sandbox, earlier.mirror, earlier.base, theirs.commit)

    conflicts = await checkout.reapply(sandbox, earlier.mirror, ours)

    head = await checkout.take_work(sandbox, earlier.mirror, theirs.commit)
    assert conflicts == await earlier.mirror.grep(head, "^<{7} ") == names
