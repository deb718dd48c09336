# How some tracks, or some bodies, have moved since the motion node first saw them. Row i of each array is one of them.

uint32[] ids
float32[] speeds          # metres a second; 0 at rest, NaN while it is lost
float64[] path_lengths    # metres
float64[] rest_times      # seconds spent at rest
float64[] followed_times  # seconds for which it was not lost; the two totals above cover only these
