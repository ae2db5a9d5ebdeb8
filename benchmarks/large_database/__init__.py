"""Lists, streams and the reaper's queries on a large PostgreSQL database, beside a small one."""
