//! What each path answers. Probes need no login, and learn no names.

use apus_kernel::Context;
use apus_kernel::facts::Trouble;
use apus_kernel::services::{Access, Login, Principal, Refusal, Right};
use http::header::{
    ALLOW, AUTHORIZATION, CONNECTION, CONTENT_TYPE, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use http::request::Parts;
use http::{HeaderMap, Method, Request, Response, StatusCode};
use hyper::body::Incoming;

use crate::console::{self, Visit};
use crate::{ManagementSettings, metrics};

pub(crate) const CHALLENGE: &str = "Basic realm=\"Apus\", charset=\"UTF-8\"";
const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn answer(
    context: &Context,
    settings: &ManagementSettings,
    login: Login,
    request: Request<Incoming>,
) -> Response<String> {
    match console::has(request.uri().path()) {
        true => console::answer(Visit { context, settings, login }, request).await,
        false => monitoring(context, login, request.into_parts().0).await,
    }
}

async fn monitoring(context: &Context, login: Login, request: Parts) -> Response<String> {
    // Only the console comes back often enough to keep its connection.
    let response = Response::builder().header(X_CONTENT_TYPE_OPTIONS, "nosniff").header(CONNECTION, "close");
    let (response, status, text) = match request.uri.path() {
        _ if ![Method::GET, Method::HEAD].contains(&request.method) => {
            (response.header(ALLOW, "GET, HEAD"), StatusCode::METHOD_NOT_ALLOWED, "use GET".into())
        }
        // The port serves only between the end of recovery and the start of a stop.
        "/readyz" => (response, StatusCode::OK, "ready".into()),
        "/healthz" => {
            match Vec::from_iter(context.bus().all::<Trouble>().into_iter().map(|trouble| trouble.cause)) {
                causes if causes.is_empty() => (response, StatusCode::OK, "healthy".into()),
                causes => (response, StatusCode::SERVICE_UNAVAILABLE, causes.join("\n")),
            }
        }
        "/metrics" => match check_monitor(context, login, &request).await {
            Ok(()) => {
                return response
                    .header(CONTENT_TYPE, OPEN_METRICS)
                    .body(metrics::scrape(context))
                    .expect("its headers are valid");
            }
            Err(Refusal::Unauthenticated(why)) => {
                (response.header(WWW_AUTHENTICATE, CHALLENGE), StatusCode::UNAUTHORIZED, why)
            }
            Err(refusal) => (response, StatusCode::FORBIDDEN, refusal.to_string()),
        },
        _ => (
            response,
            StatusCode::NOT_FOUND,
            "there are the console at /, /api/METHOD, /metrics, /healthz and /readyz".into(),
        ),
    };
    response.status(status).header(CONTENT_TYPE, TEXT).body(text + "\n").expect("its headers are valid")
}

pub(crate) async fn log_in(
    context: &Context,
    mut login: Login,
    headers: &HeaderMap,
) -> Result<Principal, Refusal> {
    let header = headers.get(AUTHORIZATION);
    login.password = header.map(|header| Login::basic_credentials(header.as_bytes())).transpose()?;
    context.service::<dyn Access>().log_in(login).await
}

async fn check_monitor(context: &Context, login: Login, request: &Parts) -> Result<(), Refusal> {
    log_in(context, login, &request.headers).await?.check_everything(Right::Monitor)
}
