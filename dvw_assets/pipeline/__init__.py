"""The stages as data: what is stale, and building, generating and importing. It knows no Dagster."""
