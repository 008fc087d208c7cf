//! The console, and the HTTP form of the admin API that it calls.

mod api;
mod files;
mod guard;

use std::fmt::Display;

use apus_kernel::Context;
use apus_kernel::services::{Access, Identity, Login, Principal, Refusal};
use http::header::{ALLOW, AUTHORIZATION, CONTENT_TYPE, HeaderName, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use serde_json::json;

pub(crate) use self::guard::host_names;
use crate::ManagementSettings;
use crate::pages::{self, CHALLENGE};

const JSON: &str = "application/json";

/// Only the console's own files run, no text can become markup, and no other page can frame or read it.
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
         trusted-types 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) fn has(path: &str) -> bool {
    ["/", "/login", "/session"].contains(&path) || path.starts_with("/api/") || files::find(path).is_some()
}

pub(crate) async fn answer(visit: Visit<'_>, request: Request<Incoming>) -> Response<String> {
    let mut response = visit.answer(request).await.unwrap_or_else(Failure::into_response);
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub(crate) struct Visit<'a> {
    pub context: &'a Context,
    pub settings: &'a ManagementSettings,
    pub login: Login,
}

impl Visit<'_> {
    async fn answer(self, request: Request<Incoming>) -> Result<Response<String>, Failure> {
        let (path, headers) = (request.uri().path(), request.headers());
        if path.starts_with("/api/") {
            return api::answer(self, request).await;
        }
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return Err(Failure::wrong_method("GET, HEAD"));
        }
        if let Some((content_type, text)) = files::find(path) {
            return Ok(content(content_type, text.into()));
        }
        // The page asks for the login, so that the browser asks its user once and not for each call.
        let user = self.admit(headers).await?;
        // Where `auth.anonymous-user` lets everybody in, nothing else would make a browser ask.
        let may_log_in = self.context.service::<dyn Access>().is_enforced()
            && !headers.contains_key(AUTHORIZATION)
            && self.login.certified_names.is_empty();
        match path {
            "/login" if may_log_in => Err(Refusal::Unauthenticated("log in, or go back".into()).into()),
            "/login" => {
                let redirect = Response::builder().status(StatusCode::SEE_OTHER).header(LOCATION, "./");
                Ok(redirect.body(String::new()).expect("its header is valid"))
            }
            "/session" => {
                let user = match user.identity() {
                    Some(Identity::User(name)) => Some(name),
                    _ => None,
                };
                let router = self.context.router().as_str();
                Ok(content(
                    JSON,
                    json!({ "router": router, "user": user, "mayLogIn": may_log_in }).to_string(),
                ))
            }
            _ => Ok(content("text/html; charset=utf-8", files::PAGE.into())),
        }
    }

    async fn admit(&self, headers: &HeaderMap) -> Result<Principal, Failure> {
        let user = pages::log_in(self.context, self.login.clone(), headers).await?;
        // A browser sends a password only to the name that it was given for, and checks a certificate's names.
        let has_password = user.identity().is_some() && headers.contains_key(AUTHORIZATION);
        if !has_password && !self.settings.tls {
            guard::check_host(headers, &self.settings.hosts)?;
        }
        Ok(user)
    }
}

fn content(content_type: &'static str, text: String) -> Response<String> {
    Response::builder().header(CONTENT_TYPE, content_type).body(text).expect("its header is valid")
}

struct Failure {
    status: StatusCode,
    message: String,
    header: Option<(HeaderName, &'static str)>,
}

impl Failure {
    fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string(), header: None }
    }

    fn wrong_method(allowed: &'static str) -> Self {
        let failure = Self::new(StatusCode::METHOD_NOT_ALLOWED, format!("use {allowed}"));
        Self { header: Some((ALLOW, allowed)), ..failure }
    }

    fn into_response(self) -> Response<String> {
        let mut response = content(JSON, json!({ "message": self.message }).to_string());
        *response.status_mut() = self.status;
        response.headers_mut().extend(self.header.map(|(name, text)| (name, HeaderValue::from_static(text))));
        response
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unauthenticated(why) => Self {
                header: Some((WWW_AUTHENTICATE, CHALLENGE)),
                ..Self::new(StatusCode::UNAUTHORIZED, why)
            },
            refusal => Self::new(StatusCode::FORBIDDEN, refusal),
        }
    }
}
