# What the motion node makes of one TrackArray.

std_msgs/Header header  # that of the TrackArray

string[] labels  # of `tracks`
Movers tracks    # those that have a label
Movers bodies

string[] pairs       # as in the node's parameter
float32[] distances  # metres, for each pair; NaN while one side is lost or absent
