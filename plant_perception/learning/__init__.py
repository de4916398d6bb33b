"""Network blocks, training and tuning. Imports without ROS, rosbags and POT, for a bare GPU host."""
