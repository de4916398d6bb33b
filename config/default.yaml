# Copy this file, or one of the sensors' beside it, and name what differs on your robot.
# docs/robot.md and docs/offline.md list the settings. The same file serves `plant-perception process --config`.
/**:
  ros__parameters:
    autostart: true
    # site: north_field
    # topics: [/left/depth/image_rect_raw, /right/points]
    # body: [-0.6, -0.55, 0.0, 0.6, -0.35, 0.5]
