//! The settings of the `jms` driver.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::foreign::required;
use super::{ForeignBridge, Secret};

/// Which of the JMS interfaces the provider is used through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum JmsMode {
    /// Those for queues.
    Ptp,
    /// Those for topics.
    Pubsub,
    /// The common ones.
    Unified,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JmsSettings {
    pub java: Option<PathBuf>,
    pub java_options: Vec<String>,
    pub connector: Option<PathBuf>,
    pub classpath: Vec<PathBuf>,
    pub jndi_factory: Option<String>,
    pub jndi_url: Option<String>,
    pub jndi_properties: BTreeMap<String, Secret>,
    pub connection_factory_name: String,
    pub destination_name: String,
    pub jms_mode: JmsMode,
    pub user_name: Option<String>,
    pub password: Option<Secret>,
    pub client_id: Option<String>,
    pub allowed_classes: Vec<String>,
    pub timeout: Duration,
}

impl JmsSettings {
    pub(super) fn of(keys: &ForeignBridge) -> Result<Self, String> {
        let name = |key, text: &Option<String>| {
            required("jms", key, text.clone().filter(|text| !text.trim().is_empty()))
        };
        Ok(Self {
            connection_factory_name: name("connection-factory-name", &keys.connection_factory_name)?,
            destination_name: name("destination-name", &keys.destination_name)?,
            jms_mode: required("jms", "jms-mode", keys.jms_mode)?,
            java: keys.java.clone().map(|path| path.0),
            java_options: keys.java_options.clone(),
            connector: keys.connector.clone().map(|path| path.0),
            classpath: keys.classpath.iter().map(|path| path.0.clone()).collect(),
            jndi_factory: keys.jndi_factory.clone(),
            jndi_url: keys.jndi_url.clone(),
            jndi_properties: keys.jndi_properties.clone(),
            user_name: keys.user_name.clone(),
            password: keys.password.clone(),
            client_id: keys.client_id.clone(),
            allowed_classes: keys.allowed_classes.clone(),
            timeout: keys.timeout(),
        })
    }
}
