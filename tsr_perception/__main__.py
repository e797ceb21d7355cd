"""`python -m tsr_perception`: the same as `sign-guard`."""

import sys

from tsr_perception.cli.main import main

sys.exit(main())
