# A laser line scanner that looks down on a low crop.
/**:
  ros__parameters:
    max_range: 2.0
    stretch_length: 0.8  # its maps are dense, so shorter stretches keep results prompt
