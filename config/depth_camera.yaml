# A stereo or time-of-flight camera about a metre from the crop.
/**:
  ros__parameters:
    min_range: 0.2
    max_range: 2.0  # noise grows with the square of the range
