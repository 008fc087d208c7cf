//! The `bridges` section.

mod amqp;
mod foreign;
mod jms;
mod local;
mod reconnect;
mod values;

use std::collections::BTreeMap;

use apus_message::QueueName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use amqp::{AmqpSettings, Profile};
pub use apus_kernel::Secret;
pub use foreign::{DriverName, DriverSettings, ForeignBridge, LocalEnd, Mode};
pub use jms::{JmsMode, JmsSettings};
pub use local::{LocalBridge, LocalTarget};
pub use reconnect::{Reconnect, Stage};
pub use values::{Condition, FilePath, LocalKind};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BridgesSettings {
    /// [Copies](bridges.md#local-bridges) of what is sent to one destination, for others.
    pub local: Vec<LocalBridge>,
    /// [Queues and topics that are joined to another broker's](bridges.md#foreign-bridges), by the name
    /// that clients use.
    pub foreign: BTreeMap<QueueName, ForeignBridge>,
}

/// The keys that lead from `bridges` to a fault, and the fault.
pub type Fault = (Vec<String>, String);

impl BridgesSettings {
    pub fn check(&self) -> Result<(), Fault> {
        for (index, bridge) in self.local.iter().enumerate() {
            bridge.check().map_err(|problem| (vec!["local".into(), index.to_string()], problem))?;
        }
        for (name, bridge) in &self.foreign {
            let checked = bridge.check(name).and_then(|()| self.check_alone(name, bridge));
            checked.map_err(|problem| (vec!["foreign".into(), name.to_string()], problem))?;
        }
        Ok(())
    }

    fn check_alone(&self, name: &QueueName, bridge: &ForeignBridge) -> Result<(), String> {
        let local = bridge.local_address(name);
        let mut others = self.foreign.iter().filter(|&(other, _)| other != name);
        match others.find(|(other, its)| its.local_address(other) == local) {
            Some((other, _)) if bridge.mode == Mode::StandIn => Err(format!(
                "`{local}` cannot stand for another broker's destination and be part of bridge `{other}` \
                 too; give one of them another name"
            )),
            Some((other, its))
                if bridge.kind == LocalKind::Queue
                    && its.mode != bridge.mode
                    && its.foreign_end() == bridge.foreign_end() =>
            {
                Err(format!("bridge `{other}` would pass its messages straight back; use `mode: stand-in`"))
            }
            _ => Ok(()),
        }
    }
}
