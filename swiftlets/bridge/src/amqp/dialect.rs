//! Where brokers differ: their addresses, their link names, and what they take in a message.

use apus_amqp::{Attach, Open, Outcome, SenderSettleMode, Terminus, Value};
use apus_message::{Kind, Message, MessageId};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::driver::Identity;
use crate::{AmqpSettings, Profile};

const SELECTOR_FILTER: u64 = 0x0000_468c_0000_0004;
const DURABLE_WITH_UNSETTLED_STATE: u32 = 2;
const OUTCOMES: [&str; 4] =
    ["amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list"];
pub const FAILED: Outcome = Outcome::Modified { failed: true, undeliverable_here: false };

pub struct Dialect {
    pub profile: Profile,
    pub kind: Kind,
    name: String,
    pub subscription: String,
}

/// One step of a RabbitMQ address.
pub fn escaped(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(name, RESERVED).to_string()
}

impl Dialect {
    pub fn new(settings: &AmqpSettings, identity: &Identity, open: &Open) -> Self {
        let is_rabbitmq =
            open.properties.iter().any(|(key, value)| key == "product" && value.as_str() == Some("RabbitMQ"));
        let profile =
            settings.profile.unwrap_or(if is_rabbitmq { Profile::Rabbitmq } else { Profile::Standard });
        Self {
            profile,
            kind: settings.kind,
            name: settings.name.clone(),
            subscription: identity.subscription.clone(),
        }
    }

    fn address(&self) -> String {
        match self.kind {
            _ if self.profile != Profile::Rabbitmq || self.name.starts_with('/') => self.name.clone(),
            Kind::Queue => format!("/queues/{}", escaped(&self.name)),
            Kind::Topic => format!("/exchanges/amq.topic/{}", escaped(&self.name)),
        }
    }

    /// The exchange and the routing key that a topic is on RabbitMQ.
    pub fn binding(&self) -> Option<(String, String)> {
        let address = self.address();
        let steps = address.strip_prefix("/exchanges/")?;
        let (exchange, key) = steps.split_once('/').unwrap_or((steps, ""));
        let plain = |step| percent_decode_str(step).decode_utf8_lossy().into_owned();
        Some((plain(exchange), plain(key)))
    }

    fn terminus(&self) -> Terminus {
        let capabilities = Vec::from_iter((self.profile != Profile::Rabbitmq).then(|| self.kind.to_string()));
        Terminus { capabilities, ..Terminus::at(&self.address()) }
    }

    fn link_name(&self, role: &str, number: u64) -> String {
        match (self.profile, self.kind) {
            (Profile::IbmMq, Kind::Topic) if role == "consumer" => format!("private:{}", self.name),
            (Profile::Standard, Kind::Topic) if role == "consumer" => self.subscription.clone(),
            _ => format!("{}-{role}-{number}", self.subscription),
        }
    }

    pub fn producer(&self, number: u64) -> Attach {
        let attach = Attach::sender(&self.link_name("producer", number), self.terminus());
        let source = Terminus { outcomes: OUTCOMES.map(Into::into).into(), ..Terminus::default() };
        Attach { sender_settle_mode: SenderSettleMode::Unsettled, source: Some(source), ..attach }
    }

    fn receiver(&self, name: &str, source: Terminus, selector: Option<&str>) -> Attach {
        let filter = |text: &str| {
            ("jms-selector".into(), Value::described(Value::Ulong(SELECTOR_FILTER), text.into()))
        };
        let source = Terminus {
            filters: selector.map(filter).into_iter().collect(),
            default_outcome: Some(FAILED),
            outcomes: OUTCOMES.map(Into::into).into(),
            ..source
        };
        Attach {
            sender_settle_mode: SenderSettleMode::Unsettled,
            // A broker that knew the limit would end the link at a larger message, and block all behind it.
            max_message_bytes: Some(0),
            ..Attach::receiver(name, source)
        }
    }

    pub fn consumer(&self, number: u64, selector: Option<&str>) -> Attach {
        let source = match (self.kind, self.profile) {
            (Kind::Queue, _) => self.terminus(),
            (Kind::Topic, Profile::Rabbitmq) => Terminus::at(&self.subscription_queue()),
            (Kind::Topic, _) => Terminus {
                durable: DURABLE_WITH_UNSETTLED_STATE,
                expiry_policy: Some("never".into()),
                distribution_mode: Some("copy".into()),
                ..self.terminus()
            },
        };
        self.receiver(&self.link_name("consumer", number), source, selector)
    }

    /// The queue that stands for the subscription on RabbitMQ.
    pub fn subscription_queue(&self) -> String {
        format!("/queues/{}", escaped(&self.subscription))
    }

    pub fn browser(&self, number: u64, selector: Option<&str>) -> Attach {
        let source = Terminus { distribution_mode: Some("copy".into()), ..self.terminus() };
        self.receiver(&self.link_name("browser", number), source, selector)
    }

    /// A link to the subscription, whose closing deletes it.
    pub fn unsubscriber(&self) -> Attach {
        match self.profile {
            Profile::IbmMq => self.consumer(0, None),
            _ => Attach { source: None, ..Attach::receiver(&self.subscription, Terminus::default()) },
        }
    }

    /// The message as this broker takes it.
    pub fn adapted(&self, message: &Message) -> Message {
        let message = message.readdressed(&self.address(), self.kind);
        match self.profile {
            Profile::Standard => message,
            // It ends the session of a sender whose messages name another user, or have no body.
            Profile::Rabbitmq => {
                message.with_heading(|_, properties| properties.user_id = None).with_body_section()
            }
            Profile::IbmMq => message.with_heading(|annotations, properties| {
                annotations.clear();
                for id in [&mut properties.message_id, &mut properties.correlation_id].into_iter().flatten() {
                    if matches!(id, MessageId::Uuid(_) | MessageId::Ulong(_)) {
                        *id = MessageId::String(id.to_string());
                    }
                }
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use apus_message::{Body, Content, Envelope};

    use super::*;

    fn dialect(profile: Profile, kind: Kind, name: &str) -> Dialect {
        Dialect { profile, kind, name: name.into(), subscription: "feed@hq".into() }
    }

    #[test]
    fn rabbitmq_gets_its_own_address_forms() {
        let rabbitmq = |kind, name| dialect(Profile::Rabbitmq, kind, name);
        assert_eq!(rabbitmq(Kind::Queue, "a/b c.d").address(), "/queues/a%2Fb%20c.d");
        assert_eq!(rabbitmq(Kind::Topic, "eu.#").binding(), Some(("amq.topic".into(), "eu.#".into())));
        assert_eq!(rabbitmq(Kind::Topic, "/exchanges/a%2Fb").binding(), Some(("a/b".into(), "".into())));
        let source = rabbitmq(Kind::Topic, "eu").consumer(1, None).source.unwrap();
        assert_eq!(source.address.unwrap(), "/queues/feed%40hq");
    }

    #[test]
    fn ibm_mq_gets_no_annotations_ids_as_text_and_its_link_names() {
        let mut content =
            Content { body: Body::Text("x".into()), ..Content::default() }.with_property("n", 7);
        content.properties.message_id = Some(MessageId::Uuid([0x11; 16]));
        content.properties.correlation_id = Some(MessageId::Ulong(42));
        let queue = dialect(Profile::IbmMq, Kind::Queue, "Q1");
        let sent = queue.adapted(&content.clone().into_message(Envelope::persistent()));

        content.properties.message_id =
            Some(MessageId::String("11111111-1111-1111-1111-111111111111".into()));
        content.properties.correlation_id = Some(MessageId::String("42".into()));
        assert_eq!(sent.content().unwrap(), content);
        assert_eq!(sent.sections[..3], [0x00, 0x53, 0x73], "the properties come first");
        assert!(queue.producer(1).target.unwrap().has("queue"));
        assert_eq!(dialect(Profile::IbmMq, Kind::Topic, "a/b").consumer(1, None).name, "private:a/b");
    }
}
