//! The AMQP 1.0 listener. It turns the protocol into kernel calls, and no more.

mod settings;

use apus_kernel::facts::ConnectionFactoryDeclared;
use apus_kernel::services::{Queues, Store};
use apus_kernel::{BoxError, Context, Listener, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

pub use settings::AmqpSettings;

const FACTORIES: [&str; 3] = ["ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory"];

#[derive(Default)]
pub struct AmqpSwiftlet {
    bound: Option<Listener>,
}

#[async_trait]
impl Swiftlet for AmqpSwiftlet {
    fn name(&self) -> &'static str {
        "amqp"
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Store>(), ServiceId::of::<dyn Queues>()]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let amqp = settings.section::<AmqpSettings>();
        let Some(address) = amqp.listen else { return Ok(()) };
        let listener = Listener::bind(context, &settings.router, self.name(), address).await?;
        let url = amqp.factory_url(listener.address());
        for name in FACTORIES {
            context.bus().publish(ConnectionFactoryDeclared { name: name.into(), url: url.clone() });
        }
        self.bound = Some(listener);
        Ok(())
    }
}
