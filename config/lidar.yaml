# A spinning lidar beside or over a tall crop.
/**:
  ros__parameters:
    min_range: 0.3
    max_range: 3.5
    voxel_size: 0.012  # driving fills the gaps between the rings, so one sweep shows less than the map can hold
    plant_reach: 1.0
    stretch_length: 3.0
    second_pass_reach: 0.08
