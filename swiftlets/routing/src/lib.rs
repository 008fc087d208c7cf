//! Links, the route table and lanes.
