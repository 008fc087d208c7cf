//! The commands, the configuration and the native client, tested through the real binary.

mod client;
mod configuration;
mod demo;
mod harness;
mod import;
mod messages;
mod names;
mod pipes;
mod reports;
mod running;
mod schema;
mod trace;
mod variables;
