load_from:
  - python_module: cdss_pipeline.definitions
