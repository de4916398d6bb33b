# A finished piece of a visit's map: a core, and a halo wide enough to hold the core's plants whole.
std_msgs/Header header         # the stamp of the latest frame, and the frame that the map is fused in
Visit visit
uint32 sequence                # from 0 in each visit
bool last                      # the visit has ended; this message holds no points
float64[4] core                # m: least x, least y, greatest x, greatest y
float64 voxel_size             # m: of the map
float64 blur                   # m by which the frames scatter about the map's surfaces; NaN where it is unknown
Calibration[] calibrations     # of the visit's sensors, from the drive so far
geometry_msgs/Point origin     # m: add it to the cloud's points, since float32 can't hold UTM coordinates
sensor_msgs/PointCloud2 cloud  # m: x, y, z. `rgb` where there is colour; `repeated` is 1 where an earlier pass gave the ground
