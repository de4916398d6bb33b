"""Where each frame really was taken, from its overlap with others, and what that says of the sensors."""
