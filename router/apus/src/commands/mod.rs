//! One module for each command, and what they share.

pub mod backlog;
pub mod backup;
pub mod bench;
pub mod browse;
pub mod check;
pub mod completions;
mod connect;
pub mod demo;
pub mod forget;
pub mod import;
pub mod init;
pub mod jndi;
pub mod logging;
pub mod lookup;
pub mod objects;
pub mod outbox;
pub mod output;
pub mod passwd;
pub mod ping;
pub mod receive;
mod records;
pub mod reload;
pub mod relocate;
mod report;
pub mod request;
pub mod run;
pub mod schema;
pub mod send;
pub mod show;
mod signals;
pub mod store;
pub mod subscription;
pub mod trace;
pub mod why;

/// An error is printed, and ends the process with status 1.
pub type Outcome<T = ()> = Result<T, apus_kernel::BoxError>;
