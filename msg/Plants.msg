# The plants of one stretch, provisionally, or all those of a visit, finally.
std_msgs/Header header  # the frame of every position in this message
Visit visit
uint32 revision         # grows within a visit; a plant's highest revision replaces its earlier ones
bool final              # the visit has ended, and this replaces all that was said of it
bool aligned            # false if the visit can't be aligned with the site's others, so that its ids are fresh
Plant[] plants
