# The deployments. `lorewell deploy` reads this file; in a clone, so does Prefect:
#
# prefect work-pool create lorewell --type process
# prefect --no-prompt deploy --all
#
# The entry points are modules of the installed package, so a worker needs no checkout. It takes
# its LOREWELL_* settings from its own environment: LOREWELL_URL and LOREWELL_API_KEY, or an
# absolute LOREWELL_HOME.
name: lorewell
pull: []

definitions:
  pool: &pool
    name: lorewell
  queued: &queued
    limit: 1
    collision_strategy: ENQUEUE
  # Runs that came due while no worker was there would otherwise queue up, with nothing to do.
  skipped_if_running: &skipped_if_running
    limit: 1
    collision_strategy: CANCEL_NEW

deployments:
  - name: ingest
    entrypoint: lorewell.flows.pipeline.ingest_flow
    work_pool: *pool
    concurrency_limit: *queued

  - name: drain
    entrypoint: lorewell.flows.pipeline.drain_flow
    work_pool: *pool
    concurrency_limit: *skipped_if_running
    schedules:
      - interval: 300

  - name: nightly
    entrypoint: lorewell.flows.pipeline.nightly_flow
    work_pool: *pool
    concurrency_limit: *skipped_if_running
    schedules:
      - cron: "0 3 * * *"
        timezone: UTC

  - name: flywheel
    entrypoint: lorewell.flows.flywheel.flywheel_flow
    work_pool: *pool
    concurrency_limit: *skipped_if_running
    schedules:
      - cron: "0 4 * * *"
        timezone: UTC

  - name: reindex
    entrypoint: lorewell.flows.pipeline.reindex_flow
    work_pool: *pool
    concurrency_limit: *queued

  - name: backfill
    entrypoint: lorewell.flows.pipeline.backfill_flow
    work_pool: *pool
    concurrency_limit: *queued
