//! RabbitMQ has no durable subscriptions. A durable queue that is bound to the exchange does as one, and
//! is made and deleted through its management node, which takes HTTP's verbs on a pair of links.

use std::collections::VecDeque;

use apus_amqp::{Attach, Connection, Error, LinkId, SenderSettleMode, SessionId, Terminus, Value};
use apus_message::{Body, Content, Envelope, Message, MessageId};

use super::dialect::Dialect;
use crate::driver::Failure;

const NODE: &str = "/management";

pub struct Management {
    requests: VecDeque<Message>,
    /// Known once the links are attached.
    pub replies: Option<LinkId>,
    is_waiting: bool,
}

fn request(verb: &str, path: &str, fields: &[(&str, Value)]) -> Message {
    let fields: Vec<_> = fields.iter().map(|(key, value)| ((*key).into(), value.clone())).collect();
    let body = if fields.is_empty() { Body::Empty } else { Body::Value(Value::Map(fields)) };
    let mut content = Content { body, ..Content::default() };
    let properties = &mut content.properties;
    properties.message_id = Some(MessageId::String(verb.into()));
    (properties.subject, properties.to, properties.reply_to) =
        (Some(verb.into()), Some(path.into()), Some("$me".into()));
    content.into_message(Envelope::non_persistent()).with_heading(|annotations, _| annotations.clear())
}

fn paired(attach: Attach) -> Attach {
    let (source, target) = (Some(Terminus::at(NODE)), Some(Terminus::at(NODE)));
    let properties = vec![("paired".into(), Value::Bool(true))];
    Attach { sender_settle_mode: SenderSettleMode::Settled, source, target, properties, ..attach }
}

impl Management {
    fn new(requests: impl Into<VecDeque<Message>>) -> Self {
        Self { requests: requests.into(), replies: None, is_waiting: false }
    }

    pub fn subscribing(dialect: &Dialect) -> Result<Self, Failure> {
        let (exchange, key) = dialect.binding().ok_or_else(|| {
            Failure::new("on RabbitMQ a topic is a routing key, or has the form /exchanges/EXCHANGE/KEY")
        })?;
        let binding = [
            ("source", exchange.as_str().into()),
            ("destination_queue", dialect.subscription.as_str().into()),
            ("binding_key", key.as_str().into()),
            ("arguments", Value::Map(Vec::new())),
        ];
        let declare = request("PUT", &dialect.subscription_queue(), &[("durable", Value::Bool(true))]);
        Ok(Self::new([declare, request("POST", "/bindings", &binding)]))
    }

    pub fn unsubscribing(dialect: &Dialect) -> Self {
        Self::new([request("DELETE", &dialect.subscription_queue(), &[])])
    }

    /// The link for requests.
    pub fn attach(name: &str) -> Attach {
        paired(Attach::sender(name, Terminus::default()))
    }

    pub fn attach_replies(
        &mut self,
        engine: &mut Connection,
        session: SessionId,
        name: &str,
    ) -> Result<(), Error> {
        self.replies = Some(engine.attach(session, paired(Attach::receiver(name, Terminus::default())))?);
        Ok(())
    }

    /// Sends the next request if it is time to, and says whether all have succeeded.
    pub fn advance(&mut self, engine: &mut Connection, link: LinkId) -> bool {
        if let Some(replies) = self.replies.filter(|_| !self.is_waiting && engine.status(link).credit > 0)
            && let Some(request) = self.requests.pop_front()
        {
            engine.set_credit(replies, 1, false);
            engine.send(link, 0, true, &[], &request.sections);
            self.is_waiting = true;
        }
        self.requests.is_empty() && !self.is_waiting
    }

    pub fn on_reply(&mut self, reply: Result<Message, String>) -> Result<(), Failure> {
        self.is_waiting = false;
        let reply = reply.and_then(|reply| reply.content().map_err(|error| error.to_string()));
        let Content { properties, body, .. } = reply.map_err(Failure::new)?;
        let status = properties.subject.unwrap_or_default();
        let was_deleting = properties.correlation_id == Some(MessageId::String("DELETE".into()));
        if status.starts_with('2') || (was_deleting && status == "404") {
            return Ok(());
        }
        let reason = if let Body::Text(reason) = body { reason } else { String::new() };
        Err(Failure::new(format!("RabbitMQ answers {status:.8}: {reason:.1024}")))
    }
}
