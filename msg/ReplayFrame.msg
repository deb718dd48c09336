# The player announces each frame, so that the graph need not guess by the clock whether a set is complete.
# The tracker answers with the same stamp, segment and index when it has finished that frame.

std_msgs/Header header  # capture time, the same as in the frame's images
uint32 segment          # rises at each loop or seek; no track goes on from one segment to the next
uint64 index            # in the recording, from 0
string[] cameras        # those that have images in this frame
string[] jpeg           # those of them whose colour is on rgb/image_raw/compressed
string[] masks          # those of them that also have a class mask
bool last               # no frame follows
