# prefect work-pool create lorewell --type process
# prefect --no-prompt deploy --all
#
# The entry points are modules of the installed package, so a worker needs no checkout.
# It takes its LOREWELL_* settings from its own environment; LOREWELL_HOME must be absolute.
name: lorewell
pull: []

definitions:
  pool: &pool
    name: lorewell

deployments:
  - name: ingest
    entrypoint: lorewell.flows.pipeline.ingest_flow
    work_pool: *pool

  - name: nightly
    entrypoint: lorewell.flows.pipeline.nightly_flow
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 3 * * *"
        timezone: UTC

  - name: reindex
    entrypoint: lorewell.flows.pipeline.reindex_flow
    work_pool: *pool
