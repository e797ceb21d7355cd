# The speed limit in force, and the next one. Sent with every GuardState.

string LIMITED=limited
# No limit holds here, as on a motorway.
string UNLIMITED=unlimited
string UNKNOWN=unknown
int32 NO_NUMBER=-1

string SOURCE_SIGN=sign
# The law gives it, as in a town.
string SOURCE_RULE=rule
string SOURCE_MAP=map
string SOURCE_SIGN_AND_MAP="sign+map"

string CONDITION_WET=wet
string CONDITION_TIMES=times
# Any other plate, read or not.
string CONDITION_OTHER=other

std_msgs/Header header
string state "unknown"
# NO_NUMBER unless the state is LIMITED.
int32 speed_limit_kph -1
# Empty if the state is UNKNOWN.
string source
# In words, why there is no number.
string reason
# Empty if the limit always holds. Otherwise it holds only when its plate says so.
string condition

# The next limit on this road. It is UNKNOWN without a map, and the distance is then NaN.
string ahead_state "unknown"
int32 ahead_speed_limit_kph -1
float32 ahead_distance_m
