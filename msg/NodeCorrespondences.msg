# Goes with the Plants message of the same visit and revision.
std_msgs/Header header
Visit visit
uint32 revision     # grows within a visit
bool final          # the visit has ended
NodeLinks[] plants  # those that have been seen before
