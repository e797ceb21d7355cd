"""`python -m offline_training`: the same as `sign-lab`."""

import sys

from offline_training.cli.main import main

sys.exit(main())
