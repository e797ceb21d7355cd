# Advice to the vehicle. Sent after every frame, and at least once a second.

string STARTING=starting
string NOMINAL=nominal
# Slow down.
string DEGRADED=degraded
# Pull over.
string MINIMAL_RISK=minimal_risk
# All works, but no number is known to hold. SpeedLimit tells a limit that is unknown from one that
# is lifted.
int32 LIMIT_UNKNOWN=-1
# The camera that sets the limit is dead.
int32 LIMIT_FAULT=-2

std_msgs/Header header
string mode
string reason
# A limit over a plate has its number here too. SpeedLimit gives its condition.
int32 speed_limit_kph
# Whether the node is subscribed to each camera that is not optional.
bool listening
# Since the node started. Rejected frames count as received too.
uint64 frames_received
uint64 frames_rejected
