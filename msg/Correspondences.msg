# Goes with the Plants message of the same visit and revision.
std_msgs/Header header
Visit visit
uint32 revision  # grows within a visit
bool final       # only a final message tells of plants that were not seen
Correspondence[] correspondences
