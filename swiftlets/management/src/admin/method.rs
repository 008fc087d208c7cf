//! A method of the admin API: a typed function, with the grant that it takes, behind encoded messages.

use std::fmt::Debug;

use apus_kernel::services::{AdminError, Responses, Right};
use apus_proto::admin::{AdminRequest, Unary};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use prost::Message;

use super::{Answer, Call};

/// Through another router, both take the right to everything on the router that is called.
#[derive(Clone, Copy)]
pub(super) enum Needs {
    /// The right on `>`.
    Router(Right),
    /// The method itself checks, or filters, what it touches.
    EachDestination(Right),
}

impl Needs {
    pub fn right(self) -> Right {
        let (Self::Router(right) | Self::EachDestination(right)) = self;
        right
    }
}

type Handler = Box<dyn Fn(Call, Bytes) -> Answer<BoxFuture<'static, Answer<Responses>>> + Send + Sync>;
type Describe = fn(Bytes) -> Answer<String>;

pub(super) struct Method {
    pub name: &'static str,
    pub needs: Needs,
    handler: Handler,
    describe: Describe,
    is_audited: bool,
}

pub(super) fn decode<M: Message + Default>(encoded: Bytes) -> Answer<M> {
    M::decode(encoded).map_err(AdminError::invalid)
}

impl Method {
    pub fn unary<R, F>(needs: Needs, handler: impl Fn(Call, R) -> F + Send + Sync + 'static) -> Self
    where
        R: Unary + Debug,
        F: Future<Output = Answer<R::Response>> + Send + 'static,
    {
        Self::streaming(needs, move |call, request: R| {
            handler(call, request).map_ok(|response| stream::iter([Ok(response)]))
        })
    }

    pub fn streaming<R, F, S>(needs: Needs, handler: impl Fn(Call, R) -> F + Send + Sync + 'static) -> Self
    where
        R: AdminRequest + Debug,
        F: Future<Output = Answer<S>> + Send + 'static,
        S: Stream<Item = Answer<R::Response>> + Send + 'static,
    {
        let encode =
            |responses: S| responses.map_ok(|response| Bytes::from(response.encode_to_vec())).boxed();
        Self {
            name: R::METHOD,
            needs,
            handler: Box::new(move |call, request| {
                Ok(handler(call, decode(request)?).map_ok(encode).boxed())
            }),
            describe: |request| Ok(format!("{:?}", decode::<R>(request)?)),
            is_audited: false,
        }
    }

    pub fn audited(self) -> Self {
        Self { is_audited: true, ..self }
    }

    /// For a request that may hold a secret.
    pub fn audited_as(self, describe: Describe) -> Self {
        Self { describe, ..self.audited() }
    }

    pub fn for_audit(&self, request: &Bytes) -> Answer<Option<String>> {
        self.is_audited.then(|| (self.describe)(request.clone())).transpose()
    }

    pub async fn run(&self, call: Call, request: Bytes) -> Answer<Responses> {
        (self.handler)(call, request)?.await
    }
}
