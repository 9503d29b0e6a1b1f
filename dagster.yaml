# For Dagster's own commands in this checkout. They share the demo's run history.
# Written by `make docs` from the code.
concurrency:
  runs:
    max_concurrent_runs: 1
event_log_storage:
  class: EventLog
  config:
    base_dir: cdss_demo/dagster/history
  module: cdss_pipeline.standalone.event_log
freshness:
  enabled: true
instance_class:
  class: HomeInstance
  module: cdss_pipeline.standalone.instance
local_artifact_storage:
  class: LocalArtifactStorage
  config:
    base_dir: cdss_demo/dagster
  module: dagster._core.storage.root
nux:
  enabled: false
python_logs:
  python_log_level: INFO
retention:
  sensor:
    purge_after_days:
      failure: 90
      skipped: 1
      success: 90
run_monitoring:
  enabled: true
  poll_interval_seconds: 15
  start_timeout_seconds: 180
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
