# Every track that has started, at one instant, in order of id. Row i of each array is one track.
# In Python, geometry_or_tracker.ros.unpack_tracks turns this into NumPy arrays.

uint8 VISIBLE=0   # some camera sees it
uint8 OCCLUDED=1  # hidden; its position is predicted
uint8 LOST=2      # not recognized for a while; follows its body if that is, and else keeps its last position
uint8 ENDED=3     # removed or retired; sent this once

std_msgs/Header header       # capture time, and the room frame
uint32 calibration_revision  # a jump in position when this changes is not motion
uint64 epoch                 # changes when time jumps or the tracker restarts: every earlier track has then ended

uint32[] ids          # N; never reused within an epoch
string[] labels       # N; empty where none was given
float32[] positions   # 3N: x, y, z in metres
float32[] velocities  # 3N: metres a second
float32[] visibility  # N: 0 to 1
uint8[] states        # N: the constants above
int32[] body_ids      # N: shared by tracks that move as one body; -1 for none
