concurrency: {pools: {granularity: run, default_limit: 1}}  # one run generates at a time
run_queue: {dequeue_interval_seconds: 1}
nux: {enabled: false}
telemetry: {enabled: false}
