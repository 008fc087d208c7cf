//! The topic manager.
