//! Getting a lost call back.

use std::time::Duration;

use apus_proto::client::Resumable;
use tokio::time::Instant;
use tonic::Code;

use crate::{Client, Error, Notice};

pub(crate) const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Outage {
    pub cause: Error,
    is_final: bool,
    since: Instant,
    announced: bool,
}

impl Outage {
    pub fn new(cause: Error) -> Self {
        Self { is_final: cause.is_refusal(), cause, since: Instant::now(), announced: false }
    }

    /// Cancel-safe: the next call goes on where this one was.
    pub async fn overcome<T, F: Future<Output = Result<T, Error>>>(
        &mut self,
        client: &Client,
        patience: Duration,
        attempt: impl Fn() -> F,
    ) -> Result<T, Error> {
        while !self.is_final && self.since.elapsed() < patience {
            if !std::mem::replace(&mut self.announced, true) {
                (client.notify)(Notice::Reconnecting(self.cause.clone()));
            }
            self.cause = match attempt().await {
                Ok(call) => return Ok(call),
                Err(cause) => cause,
            };
            // A client id or a subscription is in use until the router has noticed the loss too.
            self.is_final =
                matches!(self.cause, Error::Refused { code, .. } if code != Code::FailedPrecondition);
            if !self.is_final {
                tokio::time::sleep(PAUSE).await;
            }
        }
        Err(self.cause.clone())
    }
}

pub(crate) fn new_token() -> Resumable {
    Resumable { token: uuid::Uuid::new_v4().to_string(), resume: false }
}
