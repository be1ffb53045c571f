"""Prefect flows: retries, schedules and artifacts around the steps in `tasks`."""
