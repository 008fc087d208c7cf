//! One connection to the management port.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::Context;
use apus_kernel::services::Login;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::{ManagementSettings, pages};

/// It also ends a connection that is kept alive and not used.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 16 << 10;
/// It ends a client that does not read its answer. A call itself may take longer, as a large purge does.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) async fn serve(
    context: Context,
    settings: Arc<ManagementSettings>,
    socket: TcpStream,
    peer: SocketAddr,
) -> Option<()> {
    let stream = context.tls().admit("management", socket, settings.tls.then_some(&["http/1.1"])).await?;
    let login =
        Login { listener: "management", peer, password: None, certified_names: stream.certified_names() };
    let (is_answering, activity) = watch::channel(false);
    let service = service_fn(|request: http::Request<Incoming>| async {
        is_answering.send_replace(true);
        let response = pages::answer(&context, &settings, login.clone(), request).await;
        is_answering.send_replace(false);
        Ok::<_, Infallible>(response)
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    tokio::select! {
        served = server.serve_connection(TokioIo::new(stream), service) => served.ok(),
        () = stalled(activity) => None,
    }
}

async fn stalled(mut is_answering: watch::Receiver<bool>) {
    while timeout(STALL_TIMEOUT, is_answering.changed()).await.is_ok() || *is_answering.borrow() {}
}
