//! The top-level keys. Each section's type belongs to its swiftlet.

use std::path::{Path, PathBuf};

use apus_kernel::{LimitSettings, Size, TlsSettings};
use apus_message::{QueueName, RouterName};
use apus_swiftlet_amqp::AmqpSettings;
use apus_swiftlet_auth::AuthSettings;
use apus_swiftlet_bridge::BridgesSettings;
use apus_swiftlet_grpc::GrpcSettings;
use apus_swiftlet_jndi::JndiSettings;
use apus_swiftlet_management::ManagementSettings;
use apus_swiftlet_queues::QueuesSettings;
use apus_swiftlet_routing::RoutingSettings;
use apus_swiftlet_store::StoreSettings;
use apus_swiftlet_topics::TopicsSettings;
use apus_swiftlet_trace::TraceSettings;
use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Keys {
    pub router: RouterName,
    #[serde(default = "default_data_dir", serialize_with = "display_path")]
    pub data_dir: PathBuf,
    /// Merged away before this type is read. It is listed so that a misspelling of it is recognised.
    #[serde(default, rename = "include", skip_serializing)]
    _include: (),
    #[serde(default)]
    pub auto_create: bool,
    #[serde(default = "default_global")]
    pub global: bool,
    #[serde(default = "default_max_message_size")]
    pub max_message_size: Size,
    #[serde(default = "default_duplicate_window")]
    pub duplicate_window: u32,
    #[serde(default)]
    pub ad_hoc_topic_prefixes: Vec<QueueName>,
    #[serde(default)]
    pub tls: TlsSettings,
    #[serde(default)]
    pub auth: AuthSettings,
    #[serde(default)]
    pub store: StoreSettings,
    #[serde(default)]
    pub limits: LimitSettings,
    #[serde(default)]
    pub amqp: AmqpSettings,
    #[serde(default)]
    pub grpc: GrpcSettings,
    #[serde(default)]
    pub management: ManagementSettings,
    #[serde(default)]
    pub queues: QueuesSettings,
    #[serde(default)]
    pub topics: TopicsSettings,
    #[serde(default)]
    pub routing: RoutingSettings,
    #[serde(default)]
    pub jndi: JndiSettings,
    #[serde(default)]
    pub bridges: BridgesSettings,
    #[serde(default)]
    pub trace: TraceSettings,
}

fn default_data_dir() -> PathBuf {
    "apus-data".into()
}

fn default_global() -> bool {
    true
}

fn default_duplicate_window() -> u32 {
    apus_kernel::RouterSettings::DEFAULT_DUPLICATE_WINDOW
}

fn default_max_message_size() -> Size {
    Size::mebibytes(128)
}

/// Serde refuses a path that is not UTF-8, which the directory of the file may be.
fn display_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
