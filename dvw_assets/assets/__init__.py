"""How Dagster sees the pipeline: assets, partitions, checks, the sensor and the event log."""
