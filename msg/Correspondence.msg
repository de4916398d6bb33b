# What became of a plant, leaf or branch between two visits.
uint32 plant_id
string kind         # plant, leaf or branch
uint32 organ_id     # the plant_id, leaf_id or branch_id
uint32 from_visit   # the number of the visit where it was last seen; 0 if it is new
uint32 to_visit     # the number of this visit
string event        # new, matched, unseen or lost
float64 confidence  # 0 to 1; NaN if unknown
