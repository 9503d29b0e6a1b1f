# For Dagster's own commands in this checkout. They share the demo's run history.
# Written by `make docs` from the code.
compute_logs:
  class: NoOpComputeLogManager
  module: dagster._core.storage.noop_compute_log_manager
concurrency:
  runs:
    max_concurrent_runs: 3
event_log_storage:
  class: EventLog
  config:
    base_dir: cdss_demo/dagster/history
  module: cdss_pipeline.standalone.event_log
freshness:
  enabled: true
local_artifact_storage:
  class: LocalArtifactStorage
  config:
    base_dir: cdss_demo/dagster
  module: dagster._core.storage.root
nux:
  enabled: false
retention:
  sensor:
    purge_after_days:
      skipped: 7
run_monitoring:
  enabled: true
  start_timeout_seconds: 7200
run_storage:
  class: SqliteRunStorage
  config:
    base_dir: cdss_demo/dagster/history
  module: dagster._core.storage.runs
schedule_storage:
  class: SqliteScheduleStorage
  config:
    base_dir: cdss_demo/dagster/history
  module: dagster._core.storage.schedules
telemetry:
  enabled: false
