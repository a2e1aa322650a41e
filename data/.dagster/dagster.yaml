concurrency:
  pools:  # one run generates at a time
    granularity: run
    default_limit: 1
run_queue:
  dequeue_interval_seconds: 1
nux:
  enabled: false
telemetry:
  enabled: false
