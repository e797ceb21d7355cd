# A place where the camera and the map disagree. Sent once, up to 40 m beyond it.

# A sign shows more than the map. The map's limit stays.
string HIGHER=higher
# A sign shows less, as at road works.
string LOWER=lower
# The map's limit changes, and no sign was seen.
string UNSIGNED=unsigned
# Another sign stands where the map has this one.
string CHANGED=changed
# A stop, give-way or limit sign of the map was not seen.
string MISSING=missing

std_msgs/Header header
string kind
# WGS 84 degrees.
float64 latitude
float64 longitude
# TrafficSign.NO_TRACK, and no label or crop, if no sign was seen.
int64 track -1
string camera
# A label, or no_limit.
string map
uint8[] crop_jpeg
