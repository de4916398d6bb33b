# One blade. Sizes describe the whole leaf, hidden parts included. An unknown number is NaN.
uint32 leaf_id                # unique in the plant for the season, from 1
uint32 rank                   # from 1, along the stem from its base
float64 length_m              # the arc of the midrib
float64 width_m               # the longest arc across the blade
float64 area_m2               # of one side
float64 length_sd_m           # standard deviation
float64 width_sd_m            # standard deviation
float64 area_sd_m2            # standard deviation
float64 petiole_length_m
float64 inclination_deg       # of the blade above the horizontal
float64 insertion_angle_deg   # between the leaf and the onward parent axis
float64 azimuth_deg           # anticlockwise from +X
float64 completeness          # the share of the blade that was seen, 0 to 1
float64 match_confidence      # the probability that leaf_id is right, 0 to 1
string[] flags                # reasons to doubt it
geometry_msgs/Point[] midrib  # m, from blade base to tip
