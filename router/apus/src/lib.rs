//! The Apus router and its commands.
