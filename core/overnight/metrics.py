"""What Prometheus is told. No label holds anything that a user chose."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)

REQUESTS = Histogram(
    "overnight_http_request_seconds", "Until a response's headers.", ("method", "route", "status"), buckets=_SECONDS
)
RUNS = Gauge("overnight_runs", "Runs that have not ended, in the whole installation.", ("phase",))
RUNS_ENDED = Counter("overnight_runs_ended", "Runs that this worker closed.", ("status", "verdict"))
ATTEMPTS = Gauge("overnight_attempts", "Stages that this worker is performing.")
STAGES = Histogram("overnight_stage_seconds", "One attempt at a stage.", ("stage",), buckets=_SECONDS)
FAILURES = Counter("overnight_failures", "Attempts that failed.", ("code",))
MODEL_REQUESTS = Histogram("overnight_model_request_seconds", "The model request of one step.", buckets=_SECONDS)
TOKENS = Counter("overnight_tokens", "Tokens that models were charged for.", ("kind",))
COST = Counter("overnight_cost_usd", "Spend on models whose price is known.")
SANDBOX_START = Histogram("overnight_sandbox_start_seconds", "Until a pod runs.", ("source",), buckets=_SECONDS)
EGRESS = Counter("overnight_egress_connections", "Connections that sandboxes asked for.", ("outcome",))
