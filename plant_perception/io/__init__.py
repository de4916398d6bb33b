"""Cloud files, scan lists, bags and ROS messages. Nothing here needs ROS."""
