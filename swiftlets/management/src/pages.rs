//! What each path answers. Probes need no login, and learn no names.

use apus_kernel::Context;
use apus_kernel::facts::Trouble;
use apus_kernel::services::{Access, Login, Refusal, Right};
use http::header::{ALLOW, AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{Method, Response, StatusCode};

use crate::metrics;

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn answer(context: &Context, login: Login, request: Parts) -> Response<String> {
    let response = Response::builder().header(X_CONTENT_TYPE_OPTIONS, "nosniff");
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
            Err(Refusal::Unauthenticated(why)) => (
                response.header(WWW_AUTHENTICATE, "Basic realm=\"Apus\", charset=\"UTF-8\""),
                StatusCode::UNAUTHORIZED,
                why,
            ),
            Err(refusal) => (response, StatusCode::FORBIDDEN, refusal.to_string()),
        },
        _ => (response, StatusCode::NOT_FOUND, "there are /metrics, /healthz and /readyz".into()),
    };
    response.status(status).header(CONTENT_TYPE, TEXT).body(text + "\n").expect("its headers are valid")
}

async fn check_monitor(context: &Context, mut login: Login, request: &Parts) -> Result<(), Refusal> {
    login.password = request
        .headers
        .get(AUTHORIZATION)
        .map(|header| Login::basic_credentials(header.as_bytes()))
        .transpose()?;
    context.service::<dyn Access>().log_in(login).await?.check_everything(Right::Monitor)
}
