concurrency:
  pools: {granularity: run, default_limit: 1}  # one run generates at a time
  runs:  # the queue ignores a pool's limit the first time that it meets the pool
    tag_concurrency_limits: [{key: dagster/backfill, limit: 1}]
run_queue: {dequeue_interval_seconds: 1}
nux: {enabled: false}
telemetry: {enabled: false}
