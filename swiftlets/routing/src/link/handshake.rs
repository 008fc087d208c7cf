//! What the two `Hello` frames settle. No I/O.

use std::time::Duration;

use apus_kernel::Epoch;
use apus_message::RouterName;
use apus_proto::route::Hello;

use super::proof;
use crate::service::Routing;
use crate::table::LinkId;

const VERSION: u32 = 1;
/// A peer cannot make us ping more often than a third of this.
const SHORTEST_IDLE_TIMEOUT: Duration = Duration::from_millis(30);

/// Which side dialled, and under which of its connectors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Dialler {
    Here(String),
    There(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Peer {
    pub name: RouterName,
    pub epoch: Epoch,
    pub dialler: Dialler,
    pub link: LinkId,
    pub cost: u32,
    /// The highest that both sides speak.
    pub version: u32,
    /// The shorter of the two sides'.
    pub idle_timeout: Duration,
}

/// As the side that was dialled sends it. The dialler adds its own fields.
pub(super) fn hello(Routing { context, idle_timeout, access, .. }: &Routing) -> Hello {
    Hello {
        min_version: VERSION,
        max_version: VERSION,
        router: context.router().to_string(),
        epoch: context.epoch().0,
        idle_timeout_ms: idle_timeout.as_millis() as u64,
        challenge: access.is_enforced().then(proof::challenge).unwrap_or_default(),
        ..Hello::default()
    }
}

pub(super) fn agree(ours: &Hello, theirs: &Hello, dialled_here: bool) -> Result<Peer, String> {
    if theirs.min_version > ours.max_version || theirs.max_version < ours.min_version {
        return Err(format!(
            "one router speaks link protocol {} to {}, the other {} to {}; upgrade the older one",
            ours.min_version, ours.max_version, theirs.min_version, theirs.max_version
        ));
    }
    let name: RouterName = theirs.router.parse().map_err(|error| format!("invalid router name: {error}"))?;
    if theirs.router == ours.router {
        return Err(if theirs.epoch == ours.epoch {
            format!("router `{name}` has dialled itself; check the connector's `url`")
        } else {
            format!("two routers share the name `{name}`; rename one")
        });
    }
    let dialled = if dialled_here { ours } else { theirs };
    Ok(Peer {
        name,
        epoch: Epoch(theirs.epoch),
        dialler: if dialled_here { Dialler::Here } else { Dialler::There }(dialled.connector.clone()),
        link: LinkId(dialled.link_id),
        cost: dialled.cost.max(1),
        version: ours.max_version.min(theirs.max_version),
        idle_timeout: Duration::from_millis(ours.idle_timeout_ms.min(theirs.idle_timeout_ms))
            .max(SHORTEST_IDLE_TIMEOUT),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn speaking(router: &str, min_version: u32, max_version: u32) -> Hello {
        Hello { router: router.into(), min_version, max_version, ..Hello::default() }
    }

    #[test]
    fn routers_link_if_they_have_a_version_in_common() {
        assert_eq!(agree(&speaking("a", 1, 1), &speaking("b", 1, 3), true).unwrap().name.as_str(), "b");
        let refusal = agree(&speaking("a", 1, 1), &speaking("b", 2, 3), true).unwrap_err();
        assert!(refusal.contains("1 to 1, the other 2 to 3"), "{refusal}");
    }
}
