//! Rust client of the Apus gRPC API.
