//! The AMQP 1.0 listener. It turns the protocol into kernel calls, and no more.

mod batch;
mod client;
mod connection;
mod coordinator;
mod errors;
mod farewell;
mod filters;
mod inlet;
mod input;
mod ledger;
mod links;
mod login;
mod outlet;
mod relay;
mod senders;
mod settings;
mod subscriptions;
mod transactions;

use std::sync::Arc;

use apus_amqp::Limits;
use apus_kernel::facts::ConnectionFactoryDeclared;
use apus_kernel::services::{Access, Queues, Store, Topics};
use apus_kernel::{BoxError, Context, Listener, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

pub use settings::AmqpSettings;

const FACTORIES: [&str; 3] = ["ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory"];
/// A connection's unfinished messages may take twice `max-message-size`, and at least this.
const MIN_UNFINISHED_BYTES: u64 = 16 << 20;

/// What all connections share.
struct Shared {
    context: Context,
    queues: Arc<dyn Queues>,
    access: Arc<dyn Access>,
    store: Arc<dyn Store>,
    tls: bool,
    limits: Limits,
}

#[derive(Default)]
pub struct AmqpSwiftlet {
    bound: Option<(Listener, Arc<Shared>)>,
}

#[async_trait]
impl Swiftlet for AmqpSwiftlet {
    fn name(&self) -> &'static str {
        "amqp"
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![
            ServiceId::of::<dyn Access>(),
            ServiceId::of::<dyn Store>(),
            ServiceId::of::<dyn Queues>(),
            ServiceId::of::<dyn Topics>(),
        ]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let amqp = settings.section::<AmqpSettings>();
        let Some(address) = amqp.listen else { return Ok(()) };
        let listener = Listener::bind(context, &settings.router, self.name(), address).await?;
        let url = amqp.factory_url(listener.address());
        for name in FACTORIES {
            context.bus().publish(ConnectionFactoryDeclared { name: name.into(), url: url.clone() });
        }
        let max_message_bytes = settings.router.max_message_size.0;
        let shared = Shared {
            context: context.clone(),
            queues: context.service(),
            access: context.service(),
            tls: amqp.tls,
            store: context.service(),
            limits: Limits {
                max_message_bytes,
                max_unfinished_bytes: MIN_UNFINISHED_BYTES.max(2 * max_message_bytes),
                idle_timeout: amqp.idle_timeout.0,
                ..Limits::default()
            },
        };
        self.bound = Some((listener, Arc::new(shared)));
        Ok(())
    }

    fn open(&mut self, context: &Context) {
        let Some((listener, shared)) = self.bound.take() else { return };
        context.spawn(async move {
            loop {
                let (stream, peer, place) = listener.accept().await;
                let served = connection::serve(stream, peer, shared.clone());
                shared.context.spawn_graceful(async move {
                    served.await;
                    drop(place);
                });
            }
        });
    }
}
