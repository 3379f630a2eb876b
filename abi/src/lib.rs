//! What code compiled by rvjit and its host agree on: LP64D, CPU features and layouts.
