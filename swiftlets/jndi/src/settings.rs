//! The `jndi` section.

use std::collections::{BTreeMap, BTreeSet};

use apus_kernel::Span;
use apus_kernel::services::MAX_ALIAS_DEPTH;
use apus_message::{Address, Kind, QueueName, schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::alias::Alias;
use crate::factory::FactorySettings;
use crate::replication::ReplicationSettings;

/// They travel with every announcement of the route to this router.
const MAX_SHARED_ALIASES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct JndiSettings {
    /// [Other names](jndi.md#aliases) for destinations, connection factories or aliases.
    pub aliases: BTreeMap<QueueName, Alias>,
    /// Queues of other routers that can be looked up here while their router is away.
    pub remote_queues: BTreeSet<RemoteQueue>,
    /// Connection factories beside the three that every router with an AMQP listener has.
    pub connection_factories: BTreeMap<QueueName, FactorySettings>,
    /// How long a lookup waits for reachable routers that do not answer.
    pub lookup_timeout: Span,
    /// [LDAP directories and properties files](ldap.md) that get this router's names. The name is a label
    /// for logs and reports.
    pub replications: BTreeMap<String, ReplicationSettings>,
}

impl Default for JndiSettings {
    fn default() -> Self {
        let (aliases, remote_queues, connection_factories, replications) = Default::default();
        Self { aliases, remote_queues, connection_factories, lookup_timeout: Span::seconds(5), replications }
    }
}

/// A queue of another router, as `name@router`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Address")]
#[schemars(with = "String", transform = schema::text("remote queue", remote_queue_pattern()))]
pub struct RemoteQueue(pub(crate) String);

fn remote_queue_pattern() -> String {
    format!("{}{}@{}", schema::QUEUE_OR_NO_KIND, schema::destination("*>"), schema::router(""))
}

impl std::borrow::Borrow<str> for RemoteQueue {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl TryFrom<Address> for RemoteQueue {
    type Error = String;

    fn try_from(address: Address) -> Result<Self, String> {
        address.name.parse::<QueueName>().map_err(|error| error.to_string())?;
        match address.router {
            Some(_) if address.kind != Some(Kind::Topic) => Ok(Self(address.without_kind())),
            _ => Err(format!("`{address}` names no router; write it as `{}@ROUTER`", address.name)),
        }
    }
}

impl JndiSettings {
    /// Finds an alias whose chain never ends or is too long, and says why.
    pub fn check(&self) -> Result<(), (String, String)> {
        if let Some((alias, _)) =
            self.aliases.iter().filter(|(_, alias)| alias.shared).nth(MAX_SHARED_ALIASES)
        {
            return Err((
                alias.to_string(),
                format!("a router can share {MAX_SHARED_ALIASES} aliases at most"),
            ));
        }
        for alias in self.aliases.keys() {
            let mut chain = vec![alias.as_str()];
            for target in self
                .chain(alias.as_str())
                .map(|link| &link.to)
                .filter(|target| self.next_in_chain(target).is_some())
            {
                let is_cycle = chain.contains(&target.name.as_str());
                chain.push(&target.name);
                if is_cycle || chain.len() > MAX_ALIAS_DEPTH {
                    let problem = match is_cycle {
                        true => "leads round in a cycle".into(),
                        false => format!("leads through more than {MAX_ALIAS_DEPTH} aliases"),
                    };
                    return Err((
                        alias.to_string(),
                        format!("alias `{alias}` {problem}: {}", chain.join(" -> ")),
                    ));
                }
            }
        }
        Ok(())
    }

    /// A target that names a router ends the chain, so `orders: orders@hq` is no cycle.
    fn next_in_chain(&self, target: &Address) -> Option<&Alias> {
        self.aliases.get(target.name.as_str()).filter(|_| target.router.is_none())
    }

    /// The aliases that `name` leads through, one after the other.
    pub(crate) fn chain(&self, name: &str) -> impl Iterator<Item = &Alias> {
        std::iter::successors(self.aliases.get(name), |alias| self.next_in_chain(&alias.to))
            .take(MAX_ALIAS_DEPTH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aliases<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> JndiSettings {
        let aliases = pairs
            .into_iter()
            .map(|(name, target)| (name.parse().unwrap(), Alias::to(target.parse().unwrap())));
        JndiSettings { aliases: aliases.collect(), ..JndiSettings::default() }
    }

    #[test]
    fn a_cycle_is_refused_and_spelled_out() {
        let (alias, problem) = aliases([("a", "b"), ("b", "a")]).check().unwrap_err();
        assert_eq!(
            (alias.as_str(), problem.as_str()),
            ("a", "alias `a` leads round in a cycle: a -> b -> a")
        );
        assert_eq!(aliases([("orders", "orders@hq")]).check(), Ok(()));
    }

    #[test]
    fn a_chain_may_pass_eight_aliases() {
        let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
        let chain = |length: usize| aliases(names[..=length].windows(2).map(|pair| (pair[0], pair[1])));
        assert_eq!(chain(8).check(), Ok(()));
        assert_eq!(chain(8).chain("a").last().unwrap().to.name, "i");
        assert!(chain(9).check().unwrap_err().1.contains("more than 8"));
    }
}
