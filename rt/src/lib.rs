//! The runtime of rvjit: an OpenMP-style thread team and canary support.
