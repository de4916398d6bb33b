# Where a branch, petiole or leaf leaves its parent axis. An unknown number is NaN.
uint32 branch_id            # unique in the plant for the season, from 1
uint32 node                 # the branch's first node in the skeleton
geometry_msgs/Point crotch  # m
float64 angle_deg           # between the branch and the onward parent axis
float64 length_m            # of the branch
float64 internode_m         # along the parent axis, from the fork before
