"""GitHub and Gitea: pull requests, what people say on them, and their checks."""
