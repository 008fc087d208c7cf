//! The `topics` section.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use apus_kernel::services::{DeadLettering, LOOKUP_TOPIC, Limits, SlowSubscriber, SubscriptionRules};
use apus_kernel::{RouterSettings, Settings, Size};
use apus_message::{Address, PatternMap, QueueName, TopicPattern};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_MAX_MESSAGES: Option<NonZeroU64> = NonZeroU64::new(1_000_000);
const DEFAULT_MAX_BYTES: Size = Size::mebibytes(1024);

/// An entry with wildcards permits every topic that it matches, and hands its settings down.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct TopicsSettings(pub BTreeMap<TopicPattern, TopicSettings>);

/// All keys but `global` apply to each subscription on its own. A key that is left out comes from the most
/// specific [wildcard entry](configuration.md#wildcards) that has it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct TopicSettings {
    /// Whether its messages cross links. The default is the top-level `global`, but `false` for a bridge's
    /// stand-in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global: Option<bool>,
    /// How many messages a subscription may fall behind before `slow-subscriber` applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = DEFAULT_MAX_MESSAGES))]
    pub max_messages: Option<NonZeroU64>,
    /// How many bytes a subscription may fall behind before `slow-subscriber` applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = DEFAULT_MAX_BYTES))]
    pub max_bytes: Option<Size>,
    /// What happens to a [subscription at its limits](configuration.md#slow-subscribers).
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = SlowSubscriber::default()))]
    pub slow_subscriber: Option<SlowSubscriber>,
    /// Failed deliveries after which a message is [dead-lettered](configuration.md#dead-letters). `0` means
    /// no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = DeadLettering::DEFAULT_MAX_DELIVERIES))]
    pub max_deliveries: Option<u32>,
    /// Where dead letters go; `name@router` works too. If it refuses one, `dlq` gets it. While it is full,
    /// they stay where they were.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = QueueName::DEAD_LETTER))]
    pub dead_letter_queue: Option<Address>,
    /// Whether expired messages are dead-lettered rather than counted and dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = false))]
    pub dead_letter_expired: Option<bool>,
}

/// The entries, arranged for look-up.
pub(crate) struct Entries {
    pub map: PatternMap<TopicSettings>,
    router: RouterSettings,
}

impl Entries {
    pub fn new(settings: &Settings) -> Self {
        let mut map: PatternMap<_> = settings.section::<TopicsSettings>().0.into_iter().collect();
        let lookups = TopicSettings {
            global: Some(true),
            slow_subscriber: Some(SlowSubscriber::DropOldest),
            ..TopicSettings::default()
        };
        map.insert(&LOOKUP_TOPIC.parse().expect("it is a valid name"), lookups);
        Self { map, router: settings.router.clone() }
    }

    /// From the most specific entry that has the key, among those that match all that `pattern` does.
    fn inherited<T>(&self, pattern: &TopicPattern, key: impl Fn(&TopicSettings) -> Option<T>) -> Option<T> {
        self.map.covering(pattern).into_iter().find_map(|(_, settings)| key(settings))
    }

    /// Whether any topic that `pattern` matches is global.
    pub fn is_global(&self, pattern: &TopicPattern) -> bool {
        let has_global_part =
            || self.map.iter().any(|(entry, topic)| topic.global == Some(true) && entry.overlaps(pattern));
        !QueueName::is_reserved(pattern.as_str())
            && (self.inherited(pattern, |topic| topic.global).unwrap_or(self.router.global)
                || (pattern.has_wildcard() && has_global_part()))
    }

    /// Whether a subscription has outlived its entry. The defaults may be laxer than that was, so other
    /// routers do not hear of it, and what expires in it is kept.
    pub fn is_left_over(&self, pattern: &TopicPattern) -> bool {
        !(self.router.auto_create
            || self.router.is_ad_hoc_topic(pattern.as_str())
            || QueueName::is_reserved(pattern.as_str())
            || self.map.overlaps(pattern))
    }

    pub fn rules(&self, pattern: &TopicPattern) -> SubscriptionRules {
        SubscriptionRules {
            limits: Limits {
                max_messages: self.inherited(pattern, |topic| topic.max_messages).or(DEFAULT_MAX_MESSAGES),
                max_bytes: self.inherited(pattern, |topic| topic.max_bytes).or(Some(DEFAULT_MAX_BYTES)),
            },
            slow_subscriber: self.inherited(pattern, |topic| topic.slow_subscriber).unwrap_or_default(),
            dead_lettering: DeadLettering::new(
                self.inherited(pattern, |topic| topic.max_deliveries),
                self.inherited(pattern, |topic| topic.dead_letter_queue.clone()),
                self.inherited(pattern, |topic| topic.dead_letter_expired)
                    .or(Some(self.is_left_over(pattern))),
            ),
        }
    }
}
