# The whole calibration. Latched.

std_msgs/Header header  # the room frame
uint32 revision         # rises with every calibration
string[] placed         # the cameras that have a pose
string[] unplaced
string json             # everything, as the text of a rig.json
