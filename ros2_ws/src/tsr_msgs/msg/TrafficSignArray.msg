# The answer to one frame, with that frame's header.

std_msgs/Header header
# Counts this camera's frames answered since the node was activated.
uint64 frame
# The image topic.
string source
# From the decoded frame to its result.
float32 latency_ms
# As in GuardState, but the mode is this camera's alone, and the limit is never LIMIT_FAULT.
string mode
string mode_reason
int32 speed_limit_kph
# The highest score first.
TrafficSign[] signs
