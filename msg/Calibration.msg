# Where a sensor really sits and how late its stamps are, as a drive showed it.
string sensor          # the tf frame of its data
string parent          # the frame of the robot that it is fixed to
float64[6] stated      # its mount in `parent`, as tf gives it: x, y, z in m and roll, pitch, yaw in rad
float64[6] found       # the same, as the drive showed it
float64 delay_s        # by which its stamps are later than the poses' for the same moment
float64[7] deviations  # standard: of the shift along (m) and the turn about (rad) the parent's axes, and of the delay (s)
