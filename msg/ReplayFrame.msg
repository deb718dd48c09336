# The player announces each frame, so that the graph need not guess by the clock whether a set is complete.
# The tracker sends the announcement back when it has finished that frame.

std_msgs/Header header  # capture time, the same as in the frame's images
uint64 index            # in the recording, from 0
string[] cameras        # those that have images in this frame
