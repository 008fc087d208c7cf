//! Decides what a client's attach asks for, and sets it up or refuses it.

use apus_amqp::{Attach, Error, LinkId, Role, Terminus, Value, condition};
use apus_kernel::services::Consumer;
use apus_message::{Address, Kind};

use crate::client::Client;
use crate::errors::{refused, unsupported};

const KINDS: [(&str, Kind); 3] =
    [("queue", Kind::Queue), ("temporary-queue", Kind::Queue), ("topic", Kind::Topic)];
const SELECTOR: (u64, &str) = (0x0000_468c_0000_0004, "apache.org:selector-filter:string");
const NO_LOCAL: (u64, &str) = (0x0000_468c_0000_0003, "apache.org:no-local-filter:list");

impl Client {
    pub fn on_attach(&mut self, link: LinkId, request: Attach) {
        let mut answer = request.clone().mirrored();
        let set_up = match request.role {
            Role::Sender => self.add_producer(link, answer.target.as_mut()),
            Role::Receiver => self.add_consumer(link, answer.source.as_mut(), &request),
        };
        match set_up {
            Ok(()) => self.engine.accept(link, answer),
            Err(error) => {
                tracing::info!("amqp: refused a link of {}: {:?}", self.peer, error.description);
                self.temporaries.remove(&link);
                self.engine.refuse(link, request, error);
            }
        }
    }

    fn add_producer(&mut self, link: LinkId, target: Option<&mut Terminus>) -> Result<(), Error> {
        let target = target.ok_or_else(|| Error::new(condition::INVALID_FIELD, "a sender needs a target"))?;
        if target.coordinator {
            return Err(unsupported("a transaction"));
        }
        let address = self.address(link, target)?;
        self.inlets.add(link, address).map_err(refused)
    }

    fn add_consumer(
        &mut self,
        link: LinkId,
        source: Option<&mut Terminus>,
        request: &Attach,
    ) -> Result<(), Error> {
        // Without a source, a client asks for the one of a durable subscription, to unsubscribe.
        let source = source.ok_or_else(|| unsupported("a durable subscription"))?;
        if let Some((name, filter)) = source.filters.iter().find(|(_, filter)| *filter != Value::Null) {
            return Err(unsupported(&filter_name(name, filter)));
        }
        let mut address = self.address(link, source)?.ok_or_else(|| {
            Error::new(condition::INVALID_FIELD, "a receiver needs a source address, or a dynamic source")
        })?;
        let is_topic = address.kind == Some(Kind::Topic);
        if source.has("shared") {
            return Err(unsupported("a shared subscription"));
        }
        if source.durable > 0 {
            if is_topic {
                return Err(unsupported("a durable subscription"));
            }
            // It must not turn out to be a topic, and be given a subscription that is not durable.
            address.kind = Some(Kind::Queue);
        }
        if !is_topic && source.distribution_mode.as_deref() == Some("copy") {
            return Err(unsupported("browsing a queue"));
        }
        let consumer = self.consumer(&address)?;
        self.outlets.add(link, consumer, request);
        Ok(())
    }

    /// Makes the temporary queue for a dynamic terminus, and writes its address into the terminus.
    fn address(&mut self, link: LinkId, terminus: &mut Terminus) -> Result<Option<Address>, Error> {
        if terminus.has("temporary-topic") || (terminus.dynamic && terminus.has("topic")) {
            return Err(unsupported("a temporary topic"));
        }
        if terminus.dynamic {
            let queue = self.shared.queues.create_temporary(apus_message::Kind::Queue).map_err(refused)?;
            terminus.address = Some(queue.address().without_kind());
            return Ok(Some(self.temporaries.entry(link).or_insert(queue).address().clone()));
        }
        let kind = KINDS.into_iter().find(|(capability, _)| terminus.has(capability)).map(|(_, kind)| kind);
        let address = terminus.address.as_deref().filter(|address| !address.is_empty());
        Ok(address
            .map(str::parse::<Address>)
            .transpose()
            .map_err(refused)?
            .map(|address| address.or_kind(kind)))
    }

    fn consumer(&self, address: &Address) -> Result<Box<dyn Consumer>, Error> {
        let may_be_own = address.kind != Some(Kind::Topic)
            && address.router.as_ref().is_none_or(|router| router == self.shared.context.router());
        match self.temporaries.values().find(|queue| may_be_own && queue.address().name == address.name) {
            Some(queue) => queue.consumer(&Default::default()),
            None => self.shared.queues.consumer(address, &Default::default()),
        }
        .map_err(refused)
    }
}

/// Clients choose the key of a filter freely, so its descriptor says what it is.
fn filter_name(key: &str, filter: &Value) -> String {
    let is = |(code, name)| {
        matches!(filter, Value::Described(descriptor, _)
            if **descriptor == Value::Ulong(code) || descriptor.as_str() == Some(name))
    };
    if is(SELECTOR) {
        "a message selector".into()
    } else if is(NO_LOCAL) {
        "a no-local subscription".into()
    } else {
        format!("the filter {key:?}")
    }
}
