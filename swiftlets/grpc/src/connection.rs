//! HTTP/2 connections. They are served here rather than by tonic's server, so that the swiftlet owns
//! every task and no peer can hold up its shutdown.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::{Destinations, Principal, Queues, Refusal};
use apus_kernel::{BoxError, Context, Listener, Space};
use apus_message::Address;
use hyper::Request;
use hyper::body::Incoming;
use hyper::rt::Executor;
use hyper::server::conn::http2;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tonic::Status;
use tonic::service::Routes;

use crate::client_ids::ConnectionIds;
use crate::status;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const PREFACE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long calls have for their last confirms once the router stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);
const MAX_CALLS: u32 = 128;
const CALL_WINDOW_BYTES: u32 = 512 * 1024;

/// Runs tasks that shutdown waits for, but no longer than the grace period.
#[derive(Clone)]
pub struct Tasks(pub Context);

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for Tasks {
    fn execute(&self, task: F) {
        let stopping = self.0.stopping().clone();
        self.0.spawn_graceful(async move {
            let cut_off = async {
                stopping.cancelled().await;
                tokio::time::sleep(SHUTDOWN_GRACE).await;
            };
            tokio::select! {
                () = task => {}
                () = cut_off => {}
            }
        });
    }
}

/// The client at the other end of a connection. Each of its calls carries this as an extension.
#[derive(Clone)]
pub struct Caller {
    context: Context,
    peer: SocketAddr,
    pub client_ids: ConnectionIds,
    pub destinations: Arc<dyn Destinations>,
}

impl Caller {
    pub fn of<T>(call: &tonic::Request<T>) -> Self {
        call.extensions().get::<Self>().expect("`serve` adds it to every call").clone()
    }

    /// Traces whether a call got its sender or consumer.
    pub fn opened<T>(&self, role: &str, address: &Address, opened: Result<T, Refusal>) -> Result<T, Status> {
        let address = address.without_kind();
        match &opened {
            Ok(_) => self.trace(Some(&address), format_args!("opened a {role}")),
            Err(refusal) => self.trace(Some(&address), format_args!("was refused a {role}: {refusal}")),
        }
        opened.map_err(status::refused)
    }

    /// Without a name, the event goes under the client's socket address.
    pub fn trace(&self, name: Option<&str>, event: fmt::Arguments<'_>) {
        if self.context.tracer().is_on(Space::Protocol) {
            let peer = self.peer.to_string();
            self.context.tracer().event(
                Space::Protocol,
                name.unwrap_or(&peer),
                format_args!("grpc {peer} {event}"),
            );
        }
    }
}

pub async fn accept(context: Context, listener: Listener, services: Routes, idle_timeout: Duration) {
    let destinations = context.service::<dyn Queues>().acting_for(&Principal::default());
    let tasks = Tasks(context);
    loop {
        let (socket, peer, place) = listener.accept().await;
        let caller = Caller {
            context: tasks.0.clone(),
            peer,
            client_ids: ConnectionIds::new(tasks.0.client_ids()),
            destinations: destinations.clone(),
        };
        caller.trace(None, format_args!("connected"));
        let connection = serve(tasks.clone(), caller.clone(), socket, services.clone(), idle_timeout);
        tasks.execute(async move {
            if let Err(error) = connection.await {
                tracing::info!("grpc: closed the connection from {peer}: {error}");
            }
            caller.trace(None, format_args!("disconnected"));
            drop(place);
        });
    }
}

async fn serve(
    tasks: Tasks,
    caller: Caller,
    mut socket: TcpStream,
    services: Routes,
    idle: Duration,
) -> Result<(), BoxError> {
    let stopping = tasks.0.stopping().clone();
    // Hyper would wait for the preface for ever: its pings only begin afterwards.
    let preface = tokio::time::timeout(idle.min(PREFACE_TIMEOUT), read_preface(&mut socket));
    let Some(preface) = stopping.run_until_cancelled(preface).await else { return Ok(()) };
    if !preface.map_err(|_| "it did not begin to speak in time")?? {
        return Ok(());
    }

    let services = TowerToHyperService::new(services);
    let services = service_fn(move |mut call: Request<Incoming>| {
        caller.trace(None, format_args!("calls {:.255}", call.uri().path()));
        call.extensions_mut().insert(caller.clone());
        services.call(call)
    });
    let (reader, writer) = socket.into_split();
    let socket = TokioIo::new(tokio::io::join(PREFACE.chain(reader), writer));
    let connection = http2::Builder::new(tasks)
        .timer(TokioTimer::new())
        .keep_alive_interval(idle / 2)
        .keep_alive_timeout(idle / 2)
        .max_concurrent_streams(MAX_CALLS)
        .initial_stream_window_size(CALL_WINDOW_BYTES)
        // Room for all calls at once, so that those that wait for a full queue hold up no other.
        .initial_connection_window_size(MAX_CALLS * CALL_WINDOW_BYTES)
        .serve_connection(socket, services);
    tokio::pin!(connection);

    let ended = match stopping.run_until_cancelled(connection.as_mut()).await {
        Some(ended) => ended,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    match ended {
        Err(error) if error.is_timeout() => Err("it answered no ping within `grpc.idle-timeout`".into()),
        Err(error) => {
            // Short-lived clients commonly exit without taking leave.
            tracing::debug!("grpc: a connection broke: {error:?}");
            Ok(())
        }
        Ok(()) => Ok(()),
    }
}

/// False if the peer left first, as port probes do.
async fn read_preface(socket: &mut TcpStream) -> Result<bool, BoxError> {
    let mut received = [0; PREFACE.len()];
    let mut length = 0;
    while length < PREFACE.len() {
        match socket.read(&mut received[length..]).await? {
            0 => return Ok(false),
            count => length += count,
        }
        if received.starts_with(b"AMQP") {
            return Err("it speaks AMQP; point it at the port of `amqp.listen`".into());
        }
        if !PREFACE.starts_with(&received[..length]) {
            return Err("it does not speak gRPC without TLS".into());
        }
    }
    Ok(true)
}
