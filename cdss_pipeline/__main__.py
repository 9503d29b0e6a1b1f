import sys

from cdss_pipeline.cli.main import main

sys.exit(main())
