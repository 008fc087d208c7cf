//! The configuration: read from YAML into one tree of text, then into the swiftlets' settings types.

mod bridged;
mod checks;
mod document;
mod environment;
mod error;
mod keys;
mod kinds;
mod objects;
mod redaction;
mod reload;
mod schema;
mod secured;
mod tree;
mod typed;
mod yaml;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use apus_kernel::{RouterSettings, Settings, TlsMaterial};
use apus_message::RouterName;
use serde::Deserialize;

use self::document::Document;
use self::error::Problem;
use self::keys::Keys;
use self::tree::{Node, Source};
pub use error::ConfigError;
pub use kinds::ObjectKind;
pub use objects::value_from_yaml;
pub(crate) use objects::{Entry, Merged, ObjectId, hidden};
pub(crate) use reload::Difference;

/// What `apus run` runs without a file.
const STANDALONE: &str = "\
router: router1
auto-create: true
amqp: { listen: 127.0.0.1:5672 }
grpc: { listen: 127.0.0.1:4001 }
management: { listen: 127.0.0.1:8161 }
routing: { listen: 127.0.0.1:4100 }
";

/// A configuration that has passed every check that needs no running router.
#[derive(Clone, Debug)]
pub struct Config {
    keys: Keys,
    tls: Arc<TlsMaterial>,
    /// As it was given, so that a reload follows a link that has changed.
    path: Option<PathBuf>,
}

impl Config {
    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        Ok(Self { path: Some(file.into()), ..Self::read(Source::load(file)?)? })
    }

    /// Relative paths start at `base_dir`.
    pub fn from_text(yaml: &str, base_dir: &Path) -> Result<Self, ConfigError> {
        Self::read(Source::new("configuration".into(), yaml, base_dir))
    }

    /// Router `router1` on the usual loopback ports, with `auto-create`, and its data in `base_dir`.
    pub fn standalone(base_dir: &Path) -> Self {
        Self::from_text(STANDALONE, base_dir).expect("the built-in configuration is valid")
    }

    fn read(source: Source) -> Result<Self, ConfigError> {
        let mut root = Document::read(Rc::new(source))?;
        Self::interpret(&mut root).map_err(|problem| problem.locate(&root))
    }

    fn interpret(root: &mut Node) -> Result<Self, Problem> {
        environment::expand(root)?;
        let mut keys = Keys::deserialize(&*root)?;
        secured::read_secrets(&mut keys, root)?;
        checks::check(&keys)?;
        keys.data_dir = root.source_of(&["data-dir"]).directory.join(&keys.data_dir);
        for (name, replication) in &mut keys.jndi.replications {
            replication.anchor_paths(&root.source_of(&["jndi", "replications", name]).directory);
        }
        for (name, bridge) in &mut keys.bridges.foreign {
            bridge.anchor_paths(&root.source_of(&["bridges", "foreign", name.as_str()]).directory);
        }
        Ok(Self { tls: secured::read_certificates(&mut keys, root)?, keys, path: None })
    }

    pub fn router(&self) -> &RouterName {
        &self.keys.router
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn settings(&self) -> Settings {
        Arc::new(self.clone()).shared_settings()
    }

    /// They carry the configuration itself, for the swiftlet that adds the stored objects to it.
    pub(crate) fn shared_settings(self: &Arc<Self>) -> Settings {
        self.swiftlet_settings().with(Some(self.clone()))
    }

    pub(crate) fn swiftlet_settings(&self) -> Settings {
        let mut keys = self.keys.clone();
        bridged::declare_local_ends(&mut keys);
        Settings::new(RouterSettings {
            name: keys.router,
            data_dir: keys.data_dir,
            auto_create: keys.auto_create,
            global: keys.global,
            max_message_size: keys.max_message_size,
            duplicate_window: keys.duplicate_window,
            ad_hoc_topic_prefixes: keys.ad_hoc_topic_prefixes,
            allow_anonymous: keys.auth.permits_exposure(),
        })
        .with(Some(self.tls.clone()))
        .with(keys.auth)
        .with(keys.store)
        .with(keys.limits)
        .with(keys.queues)
        .with(keys.topics)
        .with(keys.routing)
        .with(keys.jndi)
        .with(keys.bridges)
        .with(keys.amqp)
        .with(keys.grpc)
        .with(keys.management)
        .with(keys.trace)
    }

    /// The effective settings, as a file that means the same but for its hidden passwords.
    pub fn to_yaml(&self) -> String {
        environment::escape(&yaml::print(&self.keys))
    }
}
