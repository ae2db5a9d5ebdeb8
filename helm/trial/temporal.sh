exec temporal server start-dev --headless --ip=0.0.0.0 --db-filename=/data/temporal.db --log-level=error \
    --sqlite-pragma=journal_mode=WAL --sqlite-pragma=synchronous=NORMAL \
    --dynamic-config-value=history.transferProcessorMaxPollRPS=2000
