# The speed that the evidence allows, with all else that the relay needs, so that the values are
# from one instant. Sent with every GuardState.

string LIMITED=limited
# No cap, as on a motorway.
string UNLIMITED=unlimited
# No limit has been known since the start, or since the last reset.
string UNKNOWN=unknown
int32 NO_NUMBER=-1

string RISE_SIGN=sign
string RISE_MAP=map
string RISE_FIRST_MAP=first_map
string RISE_TURN=turn
string RISE_CONDITION_ENDED=condition_ended
string RISE_EXPIRY=expiry
string RISE_RESET=reset

std_msgs/Header header
string state "unknown"
# The cap if the state is LIMITED. If it is UNKNOWN, NO_NUMBER or an upper bound from a doubtful sign.
int32 speed_cap_kph -1
# Why the cap has this value, as text that may change between releases.
string speed_cap_reason
# The evidence for the latest rise, as a RISE_ constant. Empty until the first rise.
string rise
# As in GuardState. The cap does not include the mode.
string mode "starting"

# The vehicle's measured speed, unsigned. NaN if it is unknown.
float32 speed_m_s
# Whether the vehicle's position is matched to a way of the map.
bool map_matched
# The map's next limit. NO_NUMBER and NaN if there is none, or if it has no number.
int32 ahead_speed_limit_kph -1
float32 ahead_distance_m

# Random. It changes whenever the node is started or configured, and so may have lost its cap.
uint64 instance_id
