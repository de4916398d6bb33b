# One plant on one visit. An unknown number is NaN.
uint32 plant_id               # unique in the site for the season, from 1
builtin_interfaces/Time time  # of the visit
geometry_msgs/Point base      # m, where the stem leaves the ground
float64 height_m
float64 stem_length_m
float64 leaf_area_m2          # of all its leaves
float64 plausibility          # how real its structure looks, 0 to 1
float64 match_confidence      # the probability that plant_id is right, 0 to 1
string[] flags                # reasons to doubt it
Skeleton skeleton
Leaf[] leaves
Fork[] forks
