"""Keep the audit log as it is."""

from alembic import op

revision = "0002"
down_revision = "0001"

_MESSAGE = "'the audit log is append-only'"


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER audit_no_{change} BEFORE {change} ON audit BEGIN SELECT RAISE(ABORT, {_MESSAGE}); END"
            )
        return
    op.execute(f"CREATE FUNCTION audit_refuse() RETURNS trigger AS $$ BEGIN RAISE {_MESSAGE}; END $$ LANGUAGE plpgsql")
    op.execute(
        "CREATE TRIGGER audit_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit EXECUTE FUNCTION audit_refuse()"
    )
