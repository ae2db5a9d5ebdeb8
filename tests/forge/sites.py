"""One repository on each forge, with the same handles."""

from dataclasses import replace

from overnight.forge.types import Proposal
from tests.fixtures.repos import commit, git

BRANCH = "overnight/fix-1"


def proposal(**changes):
    return replace(Proposal(head=BRANCH, base="develop", title="Fix it", body="Why.", draft=False), **changes)


class Site:
    def __init__(self, server, make_repo):
        self.server = server
        self.local = make_repo({"a.txt": "a\n"}, branch="develop")
        self.url = server.create_repo(self.local)
        self.environ = server.environ()
        self.push(BRANCH)

    def push(self, *branches):
        git(self.local, "checkout", "-q", "--detach")
        commit(self.local, {"a.txt": f"{branches}\n"})
        refspecs = [f"HEAD:refs/heads/{branch}" for branch in branches]
        git(self.local, "push", self.server.with_credentials(self.url), *refspecs)


class GitHubSite(Site):
    token_variable = "GITHUB_TOKEN"
    permission = "Pull requests"

    def pulls(self):
        return [(pull.title, pull.body or "", pull.draft, pull.state) for pull in self.server.pulls]

    def close(self, number):
        self.server.pulls[number - 1].state = "closed"

    def merge(self, number):
        self.close(number)
        self.server.pulls[number - 1].merged = True
        git(self.server.bare(), "branch", "-D", BRANCH)

    def archive(self):
        self.server.repo().archived = True

    def rename(self):
        self.server.move(self.server.repo(), "other-team", "renamed")

    def reader_environ(self):
        self.server.reported_permissions["push"] = False
        return self.environ

    def read_only_environ(self):
        self.server.permissions["pull_requests"] = "read"
        return self.environ


class GiteaSite(Site):
    token_variable = "GITEA_TOKEN"
    permission = "write:repository"

    def pulls(self):
        return [
            (pull["title"].removeprefix("WIP: "), pull["body"], pull["draft"], pull["state"])
            for pull in self.server.pulls(self.url)
        ]

    def close(self, number):
        self.server.close_pull(self.url, number)

    def merge(self, number):
        self.server.merge_pull(self.url, number)

    def archive(self):
        self.server.archive(self.url)

    def rename(self):
        self.url = self.server.rename(self.url)

    def reader_environ(self):
        return self.environ | {"GITEA_TOKEN": self.server.create_reader(self.url)}

    def read_only_environ(self):
        return self.environ | {"GITEA_TOKEN": self.server.create_token(["read:repository"])}
