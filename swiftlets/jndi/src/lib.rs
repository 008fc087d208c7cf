//! Names, aliases and lookups.
