//! The top-level keys. Each section's type belongs to its swiftlet.

use std::path::{Path, PathBuf};

use apus_kernel::schema::ConfiguredPath;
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
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// The configuration of an Apus router.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "Apus configuration")]
pub struct Keys {
    /// The router's name, unique in its network.
    pub router: RouterName,
    /// The journal's directory. It is locked while the router runs, and remembers the router's name.
    #[serde(default = "default_data_dir", serialize_with = "display_path")]
    #[schemars(with = "ConfiguredPath")]
    pub data_dir: PathBuf,
    /// [Further files](configuration.md#includes) to merge in, 256 at most.
    // Merged away before this type is read. It is listed for the schema, and to recognise a misspelling.
    #[serde(default, rename = "include", skip_serializing)]
    #[schemars(with = "Vec<ConfiguredPath>")]
    _include: (),
    /// Whether a destination that is not listed is made on first use.
    #[serde(default)]
    pub auto_create: bool,
    /// Whether destinations are routed, unless they say otherwise.
    #[serde(default = "default_global")]
    pub global: bool,
    /// The largest message, with its headers and properties. It is `1GiB` at most.
    #[serde(default = "default_max_message_size")]
    pub max_message_size: Size,
    /// How many message ids are remembered, to recognise a [client's resend](jms.md). `0` turns that off.
    #[serde(default = "default_duplicate_window")]
    pub duplicate_window: u32,
    /// Topics whose names begin with one of these, such as `REPLY_`, need no entry. They are for
    /// [replies](clients.md#request-and-reply).
    #[serde(default)]
    pub ad_hoc_topic_prefixes: Vec<QueueName>,
    /// The router's certificate, and the authorities that it trusts.
    #[serde(default)]
    pub tls: TlsSettings,
    /// Who may connect, and do what.
    #[serde(default)]
    pub auth: AuthSettings,
    /// The journal's files.
    #[serde(default)]
    pub store: StoreSettings,
    /// [Limits](limits.md) that hold for the whole router, whatever the protocol.
    #[serde(default)]
    pub limits: LimitSettings,
    /// The listener for JMS and other AMQP 1.0 clients.
    #[serde(default)]
    pub amqp: AmqpSettings,
    /// The listener for native clients and the `apus` command.
    #[serde(default)]
    pub grpc: GrpcSettings,
    /// The HTTP listener.
    #[serde(default)]
    pub management: ManagementSettings,
    /// The queues. An entry may be empty, and one with wildcards permits every queue that it matches. Every
    /// router has `dlq`; list it to give it limits.
    #[serde(default)]
    pub queues: QueuesSettings,
    /// The topics. An entry may be empty, and one with wildcards permits every topic that it matches.
    #[serde(default)]
    pub topics: TopicsSettings,
    /// Links to other routers.
    #[serde(default)]
    pub routing: RoutingSettings,
    /// [Names](jndi.md) beside those of the destinations, and their replication.
    #[serde(default)]
    pub jndi: JndiSettings,
    /// [Bridges](bridges.md) between destinations, and to other brokers.
    #[serde(default)]
    pub bridges: BridgesSettings,
    /// Detailed logging, by subject.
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
