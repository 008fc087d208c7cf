//! What swiftlets share: their life cycle, the event bus, and the interfaces through which they
//! reach each other. No swiftlet depends on another, and nothing here is global.

mod bus;
mod client_ids;
mod client_url;
mod clients;
mod context;
mod drops;
pub mod facts;
mod glob;
mod host;
mod kernel;
mod limits;
mod listener;
mod memory;
pub mod schema;
mod secret;
pub mod services;
mod settings;
mod slabs;
mod swiftlet;
mod tls;
mod trace;
mod units;

pub use bus::{Bus, Fact, Watcher};
pub use client_ids::{ClientId, ClientIds};
pub use client_url::ClientUrl;
pub use clients::{ClientConnection, Clients, ConnectionId, ListedConnection};
pub use context::{Context, Epoch};
pub use drops::{DropReason, Drops};
pub use glob::Glob;
pub use host::Host;
pub use kernel::{Kernel, KernelError};
pub use limits::LimitSettings;
pub use listener::{ListenError, Listener, check_exposure};
pub use memory::{Charge, Memory};
pub use secret::Secret;
pub use settings::{RouterSettings, Settings};
pub use slabs::{SlabPermit, Slabs};
pub use swiftlet::{BoxError, ServiceId, Swiftlet};
pub use tls::{CertificateStatus, Stream, Tls, TlsMaterial, TlsSettings};
pub use trace::{NameFilter, Space, Tracer};
pub use units::{Size, Span};
