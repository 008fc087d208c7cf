//! A router in this process, for tests that block.

use std::net::SocketAddr;
use std::sync::Arc;

use apus_kernel::facts::ListenerBound;
use apus_kernel::services::{Queues, Store};
use apus_kernel::{Context, Kernel};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub struct Router {
    pub runtime: Runtime,
    kernel: Option<Kernel>,
    config: apus::Config,
    _directory: TempDir,
}

impl Router {
    pub fn start(settings: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let amqp = if settings.contains("amqp:") { "" } else { "amqp: { listen: 127.0.0.1:0 }" };
        let text = format!("router: hq\ndata-dir: data\nstore: {{ segment-size: 4MiB }}\n{amqp}\n{settings}");
        let config = apus::Config::from_text(&text, directory.path()).unwrap();
        let mut router =
            Self { runtime: Runtime::new().unwrap(), kernel: None, config, _directory: directory };
        router.restart();
        router
    }

    pub fn with_orders() -> Self {
        Self::start("queues: { orders: {} }")
    }

    pub fn restart(&mut self) {
        self.stop();
        self.kernel = Some(self.runtime.block_on(apus::start(&self.config)).unwrap());
    }

    pub fn stop(&mut self) {
        if let Some(kernel) = self.kernel.take() {
            self.runtime.block_on(kernel.stop());
        }
    }

    pub fn context(&self) -> &Context {
        self.kernel.as_ref().unwrap().context()
    }

    pub fn address(&self) -> SocketAddr {
        self.context().bus().get::<ListenerBound>("amqp").unwrap().address
    }

    pub fn depth(&self, queue: &str) -> u64 {
        let queues: Arc<dyn Queues> = self.context().service();
        queues.status().iter().find(|status| status.name.as_str() == queue).unwrap().depth.messages
    }

    /// The messages that a power cut now would leave, in all queues.
    pub fn synced_messages(&self) -> u64 {
        self.context().service::<dyn Store>().queues().iter().map(|queue| queue.messages).sum()
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        self.stop();
    }
}
