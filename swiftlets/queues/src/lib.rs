//! The queue manager and the send path.
