# A finished piece of a visit's map: a core, and a halo wide enough to hold the core's plants whole.
std_msgs/Header header         # the stamp of the latest frame, and the frame that the map is fused in
Visit visit
uint32 sequence                # from 0 in each visit
bool last                      # the visit has ended; this message holds no points
float64[4] core                # m: least x, least y, greatest x, greatest y
float64 voxel_size             # m: of the map
geometry_msgs/Point origin     # m: add it to the cloud's points, since float32 can't hold UTM coordinates
sensor_msgs/PointCloud2 cloud  # m: x, y, z
