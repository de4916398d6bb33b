# The simulated robot of demo.launch.xml.
/**:
  ros__parameters:
    topics: [/left/aligned_depth_to_color/image_raw, /right/aligned_depth_to_color/image_raw]
    stretch_length: 0.5
