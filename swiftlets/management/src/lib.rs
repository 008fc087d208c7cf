//! The admin API, and the management port with its health checks and metrics.

pub mod admin;
mod metrics;
mod pages;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use apus_kernel::services::{
    Access, BridgeReports, Login, Management, Naming, Queues, Relocation, RoutedCalls, Routes, Store, Topics,
    Traces,
};
use apus_kernel::{BoxError, Context, Listener, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;

const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 16 << 10;
/// Each connection carries one request, so this also ends a client that does not read its answer.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ManagementSettings {
    /// The port for the console, and for [health checks and metrics](monitoring.md). Without it the port
    /// stays closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<apus_kernel::schema::ListenAddress>")]
    pub listen: Option<SocketAddr>,
    /// Whether the port speaks only [TLS](security.md#tls), with the certificate of the `tls` section.
    pub tls: bool,
}

#[derive(Default)]
pub struct ManagementSwiftlet {
    bound: Option<(Listener, bool)>,
}

#[async_trait]
impl Swiftlet for ManagementSwiftlet {
    fn name(&self) -> &'static str {
        "management"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Management>()]
    }

    fn needs(&self) -> Vec<ServiceId> {
        vec![
            ServiceId::of::<dyn Access>(),
            ServiceId::of::<dyn Queues>(),
            ServiceId::of::<dyn Store>(),
            ServiceId::of::<dyn Topics>(),
            ServiceId::of::<dyn Relocation>(),
            ServiceId::of::<dyn Routes>(),
            ServiceId::of::<dyn RoutedCalls>(),
            ServiceId::of::<dyn Naming>(),
            ServiceId::of::<dyn Traces>(),
            ServiceId::of::<dyn BridgeReports>(),
        ]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        admin::Admin::provide(context);
        if let ManagementSettings { listen: Some(address), tls } = settings.section() {
            self.bound = Some((Listener::bind(context, &settings.router, self.name(), address).await?, tls));
        }
        Ok(())
    }

    fn open(&mut self, context: &Context) {
        let Some((listener, tls)) = self.bound.take() else { return };
        let context = context.clone();
        context.clone().spawn(async move {
            loop {
                let (socket, peer, place) = listener.accept().await;
                let served =
                    tokio::time::timeout(CONNECTION_TIMEOUT, serve(context.clone(), socket, peer, tls));
                let served = context.stopping().clone().run_until_cancelled_owned(served);
                context.spawn_graceful(async move { drop((served.await, place)) });
            }
        });
    }
}

async fn serve(context: Context, socket: TcpStream, peer: SocketAddr, tls: bool) -> Option<()> {
    let stream = context.tls().admit("management", socket, tls.then_some(&["http/1.1"])).await?;
    let login =
        Login { listener: "management", peer, password: None, certified_names: stream.certified_names() };
    let service = service_fn(|request: http::Request<Incoming>| async {
        Ok::<_, Infallible>(pages::answer(&context, login.clone(), request.into_parts().0).await)
    });
    let mut server = http1::Builder::new();
    server
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .keep_alive(false);
    server.serve_connection(TokioIo::new(stream), service).await.ok()
}
