"""Prefect flows: retries, schedules and artifacts around the steps in `tasks`."""

import os

# Prefect reads these as it is imported, and a temporary server inherits them.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
