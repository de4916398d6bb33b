"""Results as ROS messages, for the phenotyper and for `--bag-out`. Nothing here needs ROS."""
