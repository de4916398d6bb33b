# The rooted tree of a plant's axes. Node 0 is the root, and a parent comes before its children.
geometry_msgs/Point[] nodes  # m
int32[] parents              # of each node; -1 for the root
float32[] radii              # m, at each node
uint32[] leaf_ids            # of the leaf that each node lies in; 0 on the stem
