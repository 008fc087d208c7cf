//! `POST /api/METHOD?router=NAME`: one call of the admin API, in JSON.

use std::time::Duration;

use apus_kernel::services::{Caller, MAX_ADMIN_REQUEST_BYTES};
use apus_message::RouterName;
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;

use super::{Failure, JSON, Visit, content, guard};
use crate::admin::json;

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn answer(
    visit: Visit<'_>,
    request: Request<Incoming>,
) -> Result<Response<String>, Failure> {
    let (head, body) = request.into_parts();
    if head.method != Method::POST {
        return Err(Failure::wrong_method("POST"));
    }
    // These go first, so that another site can neither raise a prompt for the password nor try one.
    guard::check_origin(&head.headers)?;
    guard::check_json(&head.headers)?;
    let principal = visit.admit(&head.headers).await?;
    let router = router_in(head.uri.query().unwrap_or_default())?;
    let body = read(body).await?;
    let caller = Caller { principal, listener: visit.login.listener, peer: visit.login.peer.to_string() };
    let method = head.uri.path().strip_prefix("/api/").unwrap_or_default();
    match json::call(visit.context, caller, router, method, &body).await {
        Ok(answer) => Ok(content(JSON, answer)),
        Err(error) => Err(Failure::new(json::http_status(&error), error)),
    }
}

/// A misspelt parameter is refused, since the call would otherwise go to the wrong router.
fn router_in(query: &str) -> Result<Option<RouterName>, Failure> {
    match &Vec::from_iter(url::form_urlencoded::parse(query.as_bytes()))[..] {
        [] => Ok(None),
        [(key, name)] if key == "router" => name
            .parse()
            .map(Some)
            .map_err(|error| Failure::new(StatusCode::BAD_REQUEST, format!("`router`: {error}"))),
        _ => Err(Failure::new(StatusCode::BAD_REQUEST, "the only parameter is `router`, once")),
    }
}

async fn read(body: Incoming) -> Result<Bytes, Failure> {
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_ADMIN_REQUEST_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Failure::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a request has at most {MAX_ADMIN_REQUEST_BYTES} bytes"),
        )),
        Ok(Err(error)) => {
            Err(Failure::new(StatusCode::BAD_REQUEST, format!("cannot read the request: {error}")))
        }
        Err(_) => Err(Failure::new(
            StatusCode::REQUEST_TIMEOUT,
            format!("the request has not arrived within {BODY_TIMEOUT:?}"),
        )),
    }
}
