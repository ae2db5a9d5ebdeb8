"""Files that are copied into the sandbox and loaded by the project's own interpreters. They import nothing of ours."""
