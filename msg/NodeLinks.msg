# Which nodes of a plant's skeleton are the same spots as on its sighting before.
uint32 plant_id
builtin_interfaces/Time from_time  # of the visit of that sighting
uint32[] from_nodes                # in that sighting's skeleton
uint32[] to_nodes                  # in this visit's skeleton, one for each of from_nodes
float32[] confidences              # 0 to 1, one for each pair
