//! The gRPC listener.
