//! The facts that swiftlets publish on the bus.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use apus_message::{Kind, QueueName, RouterName, Selector, TopicPattern};
use bytes::Bytes;

use crate::Fact;

macro_rules! fact {
    ($(#[$doc:meta])* $name:ident { $key:ident: $key_type:ty $(, $field:ident: $type:ty)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name {
            pub $key: $key_type,
            $(pub $field: $type,)*
        }

        impl Fact for $name {
            fn key(&self) -> &str {
                self.$key.as_str()
            }
        }
    };
}

fact!(
    /// A queue that applications use by name. Other routers reach it only if it is `global`. One
    /// that has `moved_to` another router is a forwarding address.
    QueueDeclared { name: QueueName, global: bool, moved_to: Option<RouterName> }
);

fact!(
    /// A topic that the configuration names without a wildcard.
    TopicDeclared { name: TopicPattern, global: bool }
);

fact!(
    /// A JMS connection factory, with the URL that its connections dial.
    ConnectionFactoryDeclared { name: String, url: String }
);

fact!(
    /// A subscriber on this router wants matching messages from other routers: if it is `durable`, also
    /// those published while there is no path. Its `id` starts with the swiftlet's name and a slash.
    InterestChanged { id: String, pattern: TopicPattern, selector: Option<Selector>, durable: bool }
);

fact!(
    /// Another router is reachable, at this total link cost. With it come its notices, by subject.
    RouteUp { router: RouterName, cost: u64, notices: Arc<BTreeMap<String, Bytes>> }
);

fact!(
    /// Something for every reachable router to know. It travels with the route to this one, so it should
    /// be small and change rarely.
    Notice { subject: String, content: Bytes }
);

fact!(
    /// A temporary queue or topic of this router.
    TemporaryDeclared { name: String, kind: Kind }
);

fact!(
    /// Sends to this router are accepted, whether or not it is reachable.
    RouterKnown { router: RouterName }
);

fact!(
    /// The listener of a configuration section (`amqp`, `grpc`, `routing`) has its port.
    ListenerBound { section: String, address: SocketAddr }
);

fact!(
    /// Something that makes the router refuse work until it is retracted, such as a full disk.
    Trouble { subject: String, cause: String }
);

fact!(
    /// Where this router's journal is.
    JournalOpened { router: RouterName, directory: PathBuf }
);
