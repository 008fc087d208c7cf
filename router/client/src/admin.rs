//! The admin API. `Client::admin` makes any of its calls, and the rest are shorthands.

use std::error::Error as _;

pub use apus_proto::admin::*;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::{Client, Error, RouterUrl};

/// The responses of a call, as they arrive.
pub struct Responses<T> {
    url: RouterUrl,
    stream: Streaming<T>,
}

impl<T> Responses<T> {
    /// `None` once the call has ended well.
    pub async fn next(&mut self) -> Result<Option<T>, Error> {
        self.stream.message().await.map_err(|status| explain(&status, Error::in_call(&self.url, &status)))
    }
}

/// A path that breaks further on is no loss of the router that was called.
fn explain(status: &Status, usual: Error) -> Error {
    match status.code() {
        Code::Aborted if status.source().is_none() => Error::NoReply { reason: status.message().into() },
        _ => usual,
    }
}

impl Client {
    /// Makes the call that takes this request.
    pub async fn admin<R: Unary>(&self, request: R) -> Result<R::Response, Error> {
        let mut responses = self.admin_stream(request).await?;
        let response = responses.next().await?;
        // Leaving before the call's end would reset it.
        responses.next().await?;
        response.ok_or_else(|| Error::interrupted(&self.url, "it ended the call"))
    }

    pub async fn admin_stream<R: AdminRequest>(&self, request: R) -> Result<Responses<R::Response>, Error> {
        let mut call = Request::new(request);
        if let Some(router) = &self.managed_router {
            let refused = |_| Error::Refused {
                code: Code::InvalidArgument,
                reason: format!("{router:?} is no router's name"),
            };
            call.metadata_mut().insert(ROUTER_HEADER, router.as_bytes().try_into().map_err(refused)?);
        }
        let path = PathAndQuery::try_from(format!("/{}/{}", admin_server::SERVICE_NAME, R::METHOD));
        let (path, router) = (path.expect("a method's name is a valid path"), self.router());
        let (mut grpc, url) = (router.grpc(), router.url.clone());
        grpc.ready().await.map_err(|error| Error::interrupted(&url, error.to_string()))?;
        match grpc.server_streaming(call, path, ProstCodec::<R, R::Response>::default()).await {
            Ok(response) => Ok(Responses { url, stream: response.into_inner() }),
            Err(status) => Err(explain(&status, Error::at_start(&url, &status))),
        }
    }

    pub async fn queues(&self) -> Result<Vec<Queue>, Error> {
        Ok(self.admin(ListQueuesRequest {}).await?.queues)
    }

    pub async fn routers(&self) -> Result<Vec<Router>, Error> {
        Ok(self.admin(ListRoutersRequest {}).await?.routers)
    }

    pub async fn connectors(&self) -> Result<Vec<Connector>, Error> {
        Ok(self.admin(ListConnectorsRequest {}).await?.connectors)
    }

    pub async fn links(&self) -> Result<Vec<Link>, Error> {
        Ok(self.admin(ListLinksRequest {}).await?.links)
    }

    pub async fn interest(&self) -> Result<Vec<Interest>, Error> {
        Ok(self.admin(ListInterestRequest {}).await?.interest)
    }

    pub async fn subscriptions(&self) -> Result<Vec<SubscriptionSummary>, Error> {
        Ok(self.admin(ListSubscriptionsRequest {}).await?.subscriptions)
    }

    pub async fn lanes(&self) -> Result<Vec<Lane>, Error> {
        Ok(self.admin(ListLanesRequest {}).await?.lanes)
    }

    pub async fn drops(&self) -> Result<Vec<DropCount>, Error> {
        Ok(self.admin(ListDropsRequest {}).await?.drops)
    }

    pub async fn forget_router(&self, name: &str) -> Result<(), Error> {
        self.admin(ForgetRouterRequest { name: name.into() }).await.map(drop)
    }

    /// Returns how many messages are to follow the queue.
    pub async fn relocate_queue(&self, name: &str, to: &str) -> Result<u64, Error> {
        let request = RelocateQueueRequest { name: name.into(), to: to.into() };
        Ok(self.admin(request).await?.messages)
    }

    /// This router's JNDI names, or with `network` those of all routers, joined into one response.
    pub async fn names(&self, network: bool) -> Result<ListNamesResponse, Error> {
        let mut parts = self.admin_stream(ListNamesRequest { network }).await?;
        let mut whole = ListNamesResponse::default();
        while let Some(part) = parts.next().await? {
            whole.names.extend(part.names);
            whole.missing_routers.extend(part.missing_routers);
        }
        Ok(whole)
    }

    pub async fn replications(&self) -> Result<Vec<Replication>, Error> {
        Ok(self.admin(ListReplicationsRequest {}).await?.replications)
    }

    pub async fn bridges(&self) -> Result<Vec<Bridge>, Error> {
        Ok(self.admin(ListBridgesRequest {}).await?.bridges)
    }

    pub async fn traces(&self) -> Result<Vec<Trace>, Error> {
        Ok(self.admin(ListTracesRequest {}).await?.traces)
    }

    /// Switches a trace space on for the names that match `filter`, or off without one.
    pub async fn set_trace(&self, space: &str, filter: Option<&str>) -> Result<(), Error> {
        let request = SetTraceRequest { space: space.into(), filter: filter.map(String::from) };
        self.admin(request).await.map(drop)
    }
}
