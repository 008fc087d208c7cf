//! The policy of each kind of queue.

use apus_kernel::RouterSettings;
use apus_kernel::services::{DeadLettering, Limits, SubscriptionRules};
use apus_message::QueueName;

use crate::settings::QueueSettings;
use crate::state::Policy;

impl Policy {
    pub fn named(name: &QueueName, settings: QueueSettings, router: &RouterSettings) -> Self {
        let is_last_resort = name.as_str() == QueueName::DEAD_LETTER;
        // A wildcard entry also matches the queue that it names for dead letters.
        let is_own_target = settings.dead_letter_queue.as_ref().is_some_and(|target| {
            target.name == name.as_str() && target.router.as_ref().is_none_or(|target| *target == router.name)
        });
        let target = settings.dead_letter_queue.filter(|_| !is_own_target);
        Self {
            limits: Limits { max_messages: settings.max_messages, max_bytes: settings.max_bytes },
            dead_lettering: match is_last_resort {
                true => DeadLettering::default(),
                false => DeadLettering::new(settings.max_deliveries, target, settings.dead_letter_expired),
            },
            consumer_mode: settings.consumer_mode.unwrap_or_default(),
            global: settings.global.unwrap_or(router.global),
            durable: true,
            is_last_resort,
            ..Self::default()
        }
    }

    pub fn private(limits: Limits) -> Self {
        Self { limits, dead_lettering: DeadLettering::new(None, None, None), global: true, ..Self::default() }
    }

    pub fn lane() -> Self {
        Self { durable: true, in_transit: true, ..Self::default() }
    }

    pub fn outbox() -> Self {
        Self { durable: true, ..Self::default() }
    }

    pub fn subscription(rules: SubscriptionRules, durable: bool) -> Self {
        let SubscriptionRules { limits, slow_subscriber, dead_lettering } = rules;
        Self { limits, dead_lettering, slow_subscriber: Some(slow_subscriber), durable, ..Self::default() }
    }
}
