"""Training and tuning of the stages' models. It imports without ROS, rosbags and POT, for a bare GPU host."""
