//! HTTP/2 connections. They are served here rather than by tonic's server, so that the swiftlet owns
//! every task and no peer can hold up its shutdown.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::Login;
use apus_kernel::{BoxError, Context, Listener, Stream};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::rt::Executor;
use hyper::server::conn::http2;
use hyper::service::{Service, service_fn};
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tonic::body::Body;
use tonic::service::Routes;

use crate::caller::Caller;
use crate::gate::Gate;
use crate::metered::Metered;
use crate::{GrpcSettings, status};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const PREFACE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long calls have for their last confirms once the router stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);
/// A connection over which nobody has logged in by then is closed.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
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

pub async fn accept(context: Context, listener: Listener, services: Routes, settings: GrpcSettings) {
    let tasks = Tasks(context);
    loop {
        let (socket, peer, place) = listener.accept().await;
        let caller = Caller::new(&tasks.0, peer, settings.tls);
        caller.trace(None, format_args!("connected"));
        let connection = serve(tasks.clone(), caller.clone(), socket, services.clone(), settings.clone());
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
    socket: TcpStream,
    services: Routes,
    settings: GrpcSettings,
) -> Result<(), BoxError> {
    let (stopping, idle) = (tasks.0.stopping().clone(), settings.idle_timeout.0);
    let admitted = tasks.0.tls().admit("grpc", socket, settings.tls.then_some(&["h2"]));
    let Some(Some(mut socket)) = stopping.run_until_cancelled(admitted).await else { return Ok(()) };
    // Hyper would wait for the preface for ever: its pings only begin afterwards.
    let preface = tokio::time::timeout(idle.min(PREFACE_TIMEOUT), read_preface(&mut socket));
    let Some(preface) = stopping.run_until_cancelled(preface).await else { return Ok(()) };
    if !preface.map_err(|_| "it did not begin to speak in time")?? {
        return Ok(());
    }

    let login = Login {
        listener: "grpc",
        peer: caller.peer,
        password: None,
        certified_names: socket.certified_names(),
    };
    let gate = Arc::new(Gate::new(&tasks.0, login));
    let _forget_logins = gate.closed.clone().drop_guard();
    let (services, calls_gate) = (TowerToHyperService::new(services), gate.clone());
    let services =
        service_fn(move |call| dispatch(calls_gate.clone(), caller.clone(), services.clone(), call));
    let (reader, writer) = tokio::io::split(socket);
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

    let stranger = async {
        tokio::time::sleep(LOGIN_TIMEOUT).await;
        gate.access.is_enforced() && !gate.has_users()
    };
    let ended = tokio::select! {
        biased;
        () = gate.closed.cancelled() => return Err("its user has been removed, or has a new password".into()),
        true = stranger => return Ok(()),
        () = stopping.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
        ended = connection.as_mut() => ended,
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

async fn dispatch(
    gate: Arc<Gate>,
    mut caller: Caller,
    services: TowerToHyperService<Routes>,
    call: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    let (mut head, body) = call.into_parts();
    caller.trace(None, format_args!("calls {:.255}", head.uri.path()));
    let place = match gate.admit(head.uri.path(), &head.headers).await {
        Ok(Some((principal, place))) => {
            caller.connection.set_user(&principal);
            caller.principal = principal;
            Some(place)
        }
        Ok(None) => None,
        Err(refusal) => return Ok(status::refused(refusal).into_http()),
    };
    let body = Metered::new(body, caller.context.memory());
    head.extensions.insert(caller);
    let response = services.call(Request::from_parts(head, body)).await?;
    // The place is held for as long as the responses go on.
    Ok(response.map(|body| Body::new(body.map_err(move |status| (status, &place).0))))
}

/// False if the peer left first, as port probes do.
async fn read_preface(socket: &mut Stream) -> Result<bool, BoxError> {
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
            return Err("it does not speak gRPC, or uses TLS where `grpc.tls` is not set".into());
        }
    }
    Ok(true)
}
