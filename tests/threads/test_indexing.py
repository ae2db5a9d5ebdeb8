from tests.threads.listener import UNCHECKED


def test_a_push_to_the_default_branch_updates_an_index_that_is_in_use(ear, make_team):
    team = make_team("github", UNCHECKED)

    def search():
        return ear.api.get("/v1/search", params={"repository": team.url, "q": "okapi"}).json()

    def push(branch, text):
        return ear.outcome(team, lambda: team.push(branch, {"zoo.txt": text}), "push")

    unused = push(team.default_branch, "zebra")
    assert search()["results"] == []
    aside, used = push("topic", "tapir"), push(team.default_branch, "okapi")

    assert ["search index" in each["outcome"] for each in (unused, aside, used)] == [False, False, True]
    assert [hit["path"] for hit in search()["results"]] == ["zoo.txt"]
    assert list(ear.stack.home.glob("blobs/indexes/*/words*"))
