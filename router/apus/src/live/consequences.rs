//! What a new configuration means for the messages and clients that are there now.

use apus_kernel::Context;
use apus_kernel::services::{BridgeReports, KeyChange, QueueDepth, Queues, Routes, Topics};
use apus_message::{Address, Kind, QueueName, TopicPattern};
use apus_swiftlet_bridge::{BridgesSettings, LocalTarget};
use apus_swiftlet_queues::QueuesSettings;
use apus_swiftlet_routing::RoutingSettings;
use apus_swiftlet_topics::TopicsSettings;
use serde_json::Value;

use crate::Config;
use crate::config::{Difference, ObjectId};

const KEPT: &str = "a reload deletes none";

pub struct Outlook<'a> {
    context: &'a Context,
    next: &'a Config,
    /// The entries, with those that foreign bridges imply.
    queues: QueuesSettings,
    topics: TopicsSettings,
    /// The queues that hold messages or have consumers.
    busy: Vec<(QueueName, QueueDepth)>,
}

fn counted(count: u64, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}

impl<'a> Outlook<'a> {
    pub fn new(context: &'a Context, next: &'a Config) -> Self {
        let (settings, queues) = (next.swiftlet_settings(), context.service::<dyn Queues>().status());
        let busy = queues.into_iter().filter(|queue| queue.depth.messages + queue.depth.consumers > 0);
        let busy = busy.map(|queue| (queue.name, queue.depth)).collect();
        Self { context, next, queues: settings.section(), topics: settings.section(), busy }
    }

    pub fn changes_from(&self, current: &Config) -> Vec<KeyChange> {
        let change = |difference: Difference| KeyChange {
            note: self.note(&difference),
            key: difference.path.join("."),
            old: difference.old.as_ref().map(Value::to_string),
            new: difference.new.as_ref().map(Value::to_string),
        };
        current.differences(self.next).into_iter().map(change).collect()
    }

    /// A lane for topics gives up whatever is beyond its limit, and a reload must not be the cause of that.
    pub fn check_outboxes(&self, current: &Config) -> Result<(), String> {
        let [old, new] =
            [current, self.next].map(|config| config.swiftlet_settings().section::<RoutingSettings>().outbox);
        let mut lanes =
            self.context.service::<dyn Routes>().lanes().into_iter().filter(|lane| lane.queue.is_none());
        let beyond = lanes.find(|lane| {
            let (old, new) = (old.limits(&lane.target), new.limits(&lane.target));
            let newly = |old: Option<u64>, new: Option<u64>, held: u64| {
                new.is_some_and(|new| held > new && old.is_none_or(|old| new < old))
            };
            newly(old.max_messages.map(u64::from), new.max_messages.map(u64::from), lane.messages)
                || newly(old.max_bytes.map(|it| it.0), new.max_bytes.map(|it| it.0), lane.bytes)
        });
        beyond.map_or(Ok(()), |lane| {
            Err(format!(
                "the lower limit under `routing.outbox` would push out some of the {} waiting for router `{}`; \
                 let them go there first, or use `apus outbox purge`",
                counted(lane.messages, "publication"),
                lane.target
            ))
        })
    }

    pub fn has_queue_entry(&self, name: &str) -> bool {
        self.queues.0.keys().any(|entry| entry.0.as_str() == name)
    }

    pub fn has_topic_entry(&self, pattern: &TopicPattern) -> bool {
        self.topics.0.keys().any(|entry| entry.covers(pattern.as_str()))
    }

    /// The source of a local bridge that would refuse every send, with this queue or topic gone.
    pub fn broken_bridge(&self, gone: &ObjectId) -> Option<Address> {
        let (name, settings) = (gone.name.as_str(), self.next.swiftlet_settings());
        let (kind, is_provided_for) = match gone.kind.as_str() {
            "queue" => (Kind::Queue, self.provides_queue(name)),
            "topic" => (Kind::Topic, self.topics.0.keys().any(|entry| entry.covers(name))),
            _ => return None,
        };
        let is_gone = |LocalTarget { to, .. }: &LocalTarget| {
            (to.kind, to.name.as_str()) == (Some(kind), name)
                && to.router.as_ref().is_none_or(|router| router == self.context.router())
        };
        let mut bridges = settings.section::<BridgesSettings>().local.into_iter();
        let bridge = bridges.find(|bridge| bridge.targets.iter().any(is_gone))?;
        (!is_provided_for && !settings.router.auto_create).then_some(bridge.source)
    }

    fn provides_queue(&self, name: &str) -> bool {
        name == QueueName::DEAD_LETTER || self.queues.0.keys().any(|entry| entry.0.covers(name))
    }

    /// How many messages are in each subscription within `pattern` that no entry provides for.
    pub fn orphaned_subscriptions(&self, pattern: &TopicPattern) -> Vec<u64> {
        let subscriptions = self.context.service::<dyn Topics>().subscriptions().into_iter();
        let is_orphan = |it: &TopicPattern| {
            pattern.covers(it.as_str()) && !self.topics.0.keys().any(|entry| entry.overlaps(it))
        };
        subscriptions.filter(|it| is_orphan(&it.interest.pattern)).map(|it| it.depth.messages).collect()
    }

    fn note(&self, Difference { path, old, new }: &Difference) -> Option<String> {
        let path: Vec<&str> = path.iter().map(String::as_str).collect();
        let (is_removed, routes) = (new.is_none(), self.context.service::<dyn Routes>());
        Some(match path[..] {
            ["queues", name] if is_removed => self.without_queue(name)?,
            ["queues", name, "max-messages"] => {
                let (_, depth) = self.busy.iter().find(|(queue, _)| queue.as_str() == name)?;
                let held = Some(depth.messages).filter(|&held| {
                    new.as_ref().and_then(Value::as_u64).is_some_and(|limit| held >= limit)
                })?;
                format!("it holds {} and will be full, so producers wait; {KEPT}", counted(held, "message"))
            }
            ["topics", name] if is_removed => {
                let held =
                    Some(self.orphaned_subscriptions(&name.parse().ok()?)).filter(|held| !held.is_empty())?;
                let (subscriptions, messages) =
                    (counted(held.len() as u64, "subscription"), counted(held.iter().sum(), "message"));
                format!("it keeps {subscriptions} with {messages}; `apus delete topic` ends that")
            }
            ["topics", _, "max-messages" | "max-bytes" | "slow-subscriber"] => {
                "a subscription beyond its limits keeps what it has, and meets `slow-subscriber` if that grows".into()
            }
            ["routing", "connectors", name, ..] if old.is_some() => {
                let peer = routes.connectors().into_iter().find(|connector| connector.name == name)?.peer?;
                let again = if path.len() > 3 { " and dialled again" } else { "" };
                format!("the link to router `{peer}` is dropped{again}; messages wait for a path")
            }
            ["routing", "static-routes", name] if is_removed => {
                let lanes = routes.lanes().into_iter().filter(|lane| lane.target.as_str() == name);
                let waiting = Some(lanes.map(|lane| lane.messages).sum::<u64>()).filter(|&waiting| waiting > 0)?;
                format!("its outbox keeps {}; see `apus outbox`", counted(waiting, "message"))
            }
            ["routing", "parking", _] if !routes.parked().is_empty() => {
                "what is parked here and no longer fits is evicted, and its origins send it again".into()
            }
            ["bridges", "foreign", name] if is_removed => {
                let bridges = self.context.service::<dyn BridgeReports>().status();
                let waiting = bridges
                    .into_iter()
                    .find(|bridge| bridge.name == name)?
                    .waiting
                    .filter(|&waiting| waiting > 0)?;
                format!("its outbox stays, with {}", counted(waiting, "message"))
            }
            ["bridges", "foreign", _, "selector"] => {
                "the bridge keeps the selector that it was made with".into()
            }
            ["bridges", "foreign", _, _, ..] => "the bridge connects again".into(),
            ["auth", "users", _] if is_removed => "its connections are closed".into(),
            ["auth", "users", _, "password" | "password-hash"] => {
                "the password changes, and its connections are closed".into()
            }
            ["auth", "routers", _] if is_removed => "its links are dropped".into(),
            ["auth", "routers", _, "secret" | "speaks-for"] => {
                "its links are dropped, and prove themselves again".into()
            }
            ["tls", "cert"] if !is_removed => "new connections see the new certificate".into(),
            ["tls", "ca" | "crl"] => {
                "connections and links whose certificates are no longer good break".into()
            }
            _ if old == new => "it has a new value".into(),
            _ => return None,
        })
    }

    fn without_queue(&self, entry: &str) -> Option<String> {
        let pattern: TopicPattern = entry.parse().ok()?;
        let left = self
            .busy
            .iter()
            .filter(|(name, _)| pattern.covers(name.as_str()) && !self.provides_queue(name.as_str()));
        let (messages, consumers) = left.fold((0, 0), |(messages, consumers), (_, it)| {
            (messages + it.messages, consumers + it.consumers)
        });
        Some(match (pattern.has_wildcard(), messages) {
            (true, 0) => return None,
            (true, _) => format!("the queues that it has made stay, with {}", counted(messages, "message")),
            (false, 1..) => format!("the queue stays, with its {}; {KEPT}", counted(messages, "message")),
            (false, 0) if self.provides_queue(entry) => "the queue stays".into(),
            (false, 0) if consumers > 0 => {
                format!("the queue is empty and is deleted, which ends {}", counted(consumers, "consumer"))
            }
            (false, 0) => "the queue is empty and is deleted".into(),
        })
    }
}
