# One sign in one frame. Act only on TRUSTED ones.

string TRUSTED=trusted
string PENDING=pending
string SUSPECT=suspect
string UNKNOWN=unknown
int64 NO_TRACK=-1

# Left, top, right, bottom in the image's pixels; right and bottom are exclusive.
int32[4] box
# The best guess among the bundle's signs, also when the verdict is UNKNOWN.
int32 class_id
string label
# From 0 to 1: that a sign is there and is named right.
float32 score
string verdict
int64 track
# Why the sign is not trusted.
string reason
# NaN where not measured.
float32 svd_agreement
float32 tamper_score
# The edge service's label; empty without one.
string edge
# To the left of the optical axis, and a rough distance. NaN without CameraInfo.
float32 bearing_rad
float32 range_m
