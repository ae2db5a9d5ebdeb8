"""Run projects"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "project",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("goal", sa.String(), nullable=False),
        sa.Column("checks", sa.JSON(), nullable=False),
        sa.Column("planned", sa.Boolean(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("models", sa.JSON(), nullable=False),
        sa.Column("max_cost_usd", sa.Float(), nullable=False),
        sa.Column("max_tokens", sa.BigInteger(), nullable=False),
        sa.Column("needs_price", sa.Boolean(), nullable=False),
        sa.Column("messages", sa.JSON(), nullable=False),
        sa.Column("questions", sa.JSON(), nullable=False),
        sa.Column("message_keys", sa.JSON(), nullable=False),
        sa.Column("notices", sa.JSON(), nullable=False),
        sa.Column("created_by", sa.String(), nullable=False),
        sa.Column("payer", sa.String(), nullable=False),
        sa.Column("idempotency_key", sa.String(), nullable=True),
        sa.Column("request_hash", sa.String(), nullable=True),
        sa.Column("repo_url", sa.String(), nullable=False),
        sa.Column("repository", sa.String(), nullable=False),
        sa.Column("borrowed", sa.JSON(), nullable=False),
        sa.Column("recipe", sa.JSON(), nullable=False),
        sa.Column("base_commit", sa.String(), nullable=False),
        sa.Column("base_branch", sa.String(), nullable=True),
        sa.Column("branch", sa.String(), nullable=False),
        sa.Column("auto_create_pr", sa.Boolean(), nullable=False),
        sa.Column("accepted", sa.String(), nullable=False),
        sa.Column("must_accept", sa.Boolean(), nullable=False),
        sa.Column("head", sa.String(), nullable=False),
        sa.Column("footing", sa.String(), nullable=False),
        sa.Column("landed", sa.Integer(), nullable=False),
        sa.Column("landed_at_footing", sa.Integer(), nullable=False),
        sa.Column("landed_at_round", sa.Integer(), nullable=False),
        sa.Column("pr_url", sa.String(), nullable=True),
        sa.Column("draft", sa.Boolean(), nullable=True),
        sa.Column("reported_head", sa.String(), nullable=True),
        sa.Column("reported_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("receipt", sa.JSON(), nullable=True),
        sa.Column("planner_id", sa.String(), nullable=True),
        sa.Column("judge_id", sa.String(), nullable=True),
        sa.Column("queue_id", sa.String(), nullable=True),
        sa.Column("batch_id", sa.String(), nullable=True),
        sa.Column("rounds", sa.JSON(), nullable=False),
        sa.Column("fruitless", sa.Integer(), nullable=False),
        sa.Column("refused_pushes", sa.Integer(), nullable=False),
        sa.Column("held_up", sa.Boolean(), nullable=False),
        sa.Column("question", sa.String(), nullable=True),
        sa.Column("pause_code", sa.String(), nullable=True),
        sa.Column("pause_message", sa.String(), nullable=True),
        sa.Column("outcome", sa.String(), nullable=True),
        sa.Column("result", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_project")),
        sa.UniqueConstraint("idempotency_key", name=op.f("uq_project_idempotency_key")),
    )
    with op.batch_alter_table("project", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_project_created_at_id"), ["created_at", "id"], unique=False)
        batch_op.create_index(batch_op.f("ix_project_repository"), ["repository"], unique=False)

    op.create_table(
        "batch",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=False),
        sa.Column(
            "kind",
            sa.Enum("merge", "proof", "accept", "report", name="batchkind", native_enum=False, length=32),
            nullable=False,
        ),
        sa.Column("tasks", sa.JSON(), nullable=False),
        sa.Column("onto", sa.String(), nullable=True),
        sa.Column("head", sa.String(), nullable=True),
        sa.Column("landed", sa.JSON(), nullable=False),
        sa.Column("conflicts", sa.JSON(), nullable=False),
        sa.Column("failures", sa.JSON(), nullable=False),
        sa.Column("verifications", sa.Integer(), nullable=False),
        sa.Column("new_footing", sa.Boolean(), nullable=False),
        sa.Column("recipe", sa.JSON(), nullable=True),
        sa.Column("pr_url", sa.String(), nullable=True),
        sa.Column("pr_state", sa.String(), nullable=True),
        sa.Column("draft", sa.Boolean(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"], name=op.f("fk_batch_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_batch")),
    )
    with op.batch_alter_table("batch", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_batch_project_id_created_at_id"), ["project_id", "created_at", "id"], unique=False
        )

    op.create_table(
        "dependency",
        sa.Column("project_id", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("after", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"], name=op.f("fk_dependency_project_id")),
        sa.PrimaryKeyConstraint("project_id", "key", "after", name=op.f("pk_dependency")),
    )
    op.create_table(
        "projectspend",
        sa.Column("project_id", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("usd", sa.Float(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("unpriced", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"], name=op.f("fk_projectspend_project_id")),
        sa.PrimaryKeyConstraint("project_id", "at", name=op.f("pk_projectspend")),
    )
    op.create_table(
        "projecttask",
        sa.Column("project_id", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("parent", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("body", sa.String(), nullable=False),
        sa.Column("check", sa.String(), nullable=True),
        sa.Column("area", sa.Boolean(), nullable=False),
        sa.Column("changes_tests", sa.Boolean(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=True),
        sa.Column("author", sa.String(), nullable=True),
        sa.Column(
            "state",
            sa.Enum(
                "draft",
                "waiting",
                "working",
                "comparing",
                "queued",
                "merging",
                "returned",
                "landed",
                "failed",
                "dropped",
                name="taskstate",
                native_enum=False,
                length=32,
            ),
            nullable=False,
        ),
        sa.Column("agents", sa.JSON(), nullable=False),
        sa.Column("ranking", sa.JSON(), nullable=False),
        sa.Column("review", sa.String(), nullable=True),
        sa.Column("conflicts", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("problem", sa.String(), nullable=True),
        sa.Column("note", sa.String(), nullable=True),
        sa.Column("work", sa.String(), nullable=True),
        sa.Column("commit", sa.String(), nullable=True),
        sa.Column("queued_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("landed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["project.id"], name=op.f("fk_projecttask_project_id")),
        sa.PrimaryKeyConstraint("project_id", "key", name=op.f("pk_projecttask")),
    )
    with op.batch_alter_table("projecttask", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_projecttask_project_id_number"), ["project_id", "number"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_projecttask_project_id_state_number"), ["project_id", "state", "number"], unique=False
        )

    with op.batch_alter_table("agent", schema=None) as batch_op:
        batch_op.add_column(sa.Column("project_id", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("task", sa.String(), nullable=True))
        batch_op.create_index(batch_op.f("ix_agent_project_id"), ["project_id"], unique=False)

    with op.batch_alter_table("run", schema=None) as batch_op:
        batch_op.add_column(sa.Column("conclusion", sa.JSON(), nullable=True))

    with op.batch_alter_table("slot", schema=None) as batch_op:
        batch_op.add_column(sa.Column("project", sa.String(), nullable=True))
