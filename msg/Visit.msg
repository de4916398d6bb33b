# One pass over a site at one time.
string id                     # permanent, and unique in the study
string site
builtin_interfaces/Time time  # the stamp of its first frame
uint32 number                 # its place in the site, from 1; 0 on a stretch, which has yet to reach the study
