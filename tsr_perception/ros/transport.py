"""The Fast DDS profile without which most large best-effort images are lost."""

import os
from pathlib import Path

PROFILE = Path(__file__).with_name("fastdds_large_images.xml")
PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"


def large_image_environment() -> dict[str, str]:
    """What to add to a ROS process's environment. A profile of the user's own is left in place."""
    has_own = any(map(os.environ.get, (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE")))
    return {} if has_own else {PROFILE_VARIABLE: str(PROFILE)}
