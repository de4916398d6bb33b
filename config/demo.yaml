# The simulated robot of demo.launch.xml.
/**:
  ros__parameters:
    topics: [/left/points, /right/points]
    stretch_length: 0.5
