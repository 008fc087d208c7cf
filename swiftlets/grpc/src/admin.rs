//! The admin API.

use std::sync::Arc;

use apus_kernel::services::{
    BridgeReports, ForgetError, Naming, Queues, Relocation, Right, Routes, Store, Topics, Traces,
};
use apus_kernel::{Context, DropReason, Space};
use apus_message::{Address, RouterName};
use apus_proto::admin::admin_server::Admin;
use apus_proto::admin::{
    BackupRequest, BackupResponse, Bridge, BrowseOutboxRequest, BrowseOutboxResponse, ClearOutboxResponse,
    Connector, DropCount, ForgetRouterRequest, ForgetRouterResponse, Lane, ListBridgesRequest,
    ListBridgesResponse, ListConnectorsRequest, ListConnectorsResponse, ListDropsRequest, ListDropsResponse,
    ListInterestRequest, ListInterestResponse, ListLanesRequest, ListLanesResponse, ListLinksRequest,
    ListLinksResponse, ListNamesRequest, ListNamesResponse, ListParkedRequest, ListParkedResponse,
    ListQueuesRequest, ListQueuesResponse, ListReplicationsRequest, ListReplicationsResponse,
    ListRoutersRequest, ListRoutersResponse, ListSubscriptionsRequest, ListSubscriptionsResponse,
    ListTracesRequest, ListTracesResponse, PurgeOutboxRequest, Queue, RedirectOutboxRequest,
    RelocateQueueRequest, RelocateQueueResponse, Replication, Router, SetTraceRequest, SetTraceResponse,
    Trace,
};
use futures_util::stream::{self, StreamExt};
use tonic::{Request, Response, Status};

use crate::backup::Backups;
use crate::caller::Caller;
use crate::responses::ResponseStream;
use crate::{federation, names, outboxes, status};

type Reply<T> = Result<Response<T>, Status>;

pub struct AdminApi {
    context: Context,
    bridges: Arc<dyn BridgeReports>,
    backups: Backups,
    naming: Arc<dyn Naming>,
    queues: Arc<dyn Queues>,
    relocation: Arc<dyn Relocation>,
    routes: Arc<dyn Routes>,
    store: Arc<dyn Store>,
    topics: Arc<dyn Topics>,
    traces: Arc<dyn Traces>,
}

impl AdminApi {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            bridges: context.service(),
            backups: Backups::new(context),
            naming: context.service(),
            queues: context.service(),
            relocation: context.service(),
            routes: context.service(),
            store: context.service(),
            topics: context.service(),
            traces: context.service(),
        }
    }
}

#[tonic::async_trait]
impl Admin for AdminApi {
    type BackupStream = ResponseStream<BackupResponse>;
    type ListNamesStream = ResponseStream<ListNamesResponse>;

    async fn list_queues(&self, call: Request<ListQueuesRequest>) -> Reply<ListQueuesResponse> {
        let (mut queues, user) = (self.queues.status(), Caller::of(&call).principal);
        queues.retain(|queue| user.permits(Right::Monitor, &Address::queue(&queue.name, None)));
        let queues = queues.into_iter().map(|queue| Queue {
            name: queue.name.into(),
            messages: queue.depth.messages,
            bytes: queue.depth.bytes,
            in_flight: queue.depth.in_flight,
            consumers: queue.depth.consumers,
            full: queue.full,
            moved_to: queue.moved_to.map(String::from),
        });
        Ok(Response::new(ListQueuesResponse { queues: queues.collect() }))
    }

    async fn list_routers(&self, _: Request<ListRoutersRequest>) -> Reply<ListRoutersResponse> {
        let routers = self.routes.routers().into_iter().map(|router| {
            let reachable = !router.path.is_empty();
            Router {
                name: router.name.into(),
                reachable,
                path: router.path.into_iter().map(String::from).collect(),
                cost: reachable.then_some(router.cost),
                has_static_route: router.is_static,
            }
        });
        Ok(Response::new(ListRoutersResponse { routers: routers.collect() }))
    }

    async fn list_connectors(&self, _: Request<ListConnectorsRequest>) -> Reply<ListConnectorsResponse> {
        let connectors = self.routes.connectors().into_iter().map(|connector| Connector {
            name: connector.name,
            url: connector.url,
            peer: connector.peer.map(String::from),
            error: connector.error,
        });
        Ok(Response::new(ListConnectorsResponse { connectors: connectors.collect() }))
    }

    async fn list_links(&self, _: Request<ListLinksRequest>) -> Reply<ListLinksResponse> {
        let links = self.routes.links().into_iter().map(federation::link).collect();
        Ok(Response::new(ListLinksResponse { links }))
    }

    async fn list_interest(&self, _: Request<ListInterestRequest>) -> Reply<ListInterestResponse> {
        let interest = self.routes.interest().into_iter().map(federation::interest).collect();
        Ok(Response::new(ListInterestResponse { interest }))
    }

    async fn list_subscriptions(
        &self,
        call: Request<ListSubscriptionsRequest>,
    ) -> Reply<ListSubscriptionsResponse> {
        let (mut subscriptions, user) = (self.topics.subscriptions(), Caller::of(&call).principal);
        subscriptions.retain(|it| user.permits(Right::Monitor, &Address::topic(&it.interest.pattern)));
        let subscriptions = subscriptions.into_iter().map(federation::subscription).collect();
        Ok(Response::new(ListSubscriptionsResponse { subscriptions }))
    }

    async fn list_lanes(&self, _: Request<ListLanesRequest>) -> Reply<ListLanesResponse> {
        let lanes = self.routes.lanes().into_iter().map(|lane| Lane {
            target: lane.target.into(),
            queue: lane.queue,
            persistent: lane.persistent,
            messages: lane.messages,
            bytes: lane.bytes,
            parked: lane.parked,
            waiting_for: lane.waiting_for,
        });
        Ok(Response::new(ListLanesResponse { lanes: lanes.collect() }))
    }

    async fn list_parked(&self, _: Request<ListParkedRequest>) -> Reply<ListParkedResponse> {
        let lanes = self.routes.parked().into_iter().map(outboxes::parked).collect();
        Ok(Response::new(ListParkedResponse { lanes }))
    }

    async fn browse_outbox(&self, call: Request<BrowseOutboxRequest>) -> Reply<BrowseOutboxResponse> {
        Caller::audited(&call);
        outboxes::browse(&*self.routes, call.into_inner()).await.map(Response::new).map_err(status::refused)
    }

    async fn purge_outbox(&self, call: Request<PurgeOutboxRequest>) -> Reply<ClearOutboxResponse> {
        Caller::audited(&call);
        let PurgeOutboxRequest { outbox, force } = call.into_inner();
        outboxes::clear(&*self.routes, outbox, None, force).await.map(Response::new).map_err(status::refused)
    }

    async fn redirect_outbox(&self, call: Request<RedirectOutboxRequest>) -> Reply<ClearOutboxResponse> {
        Caller::audited(&call);
        let RedirectOutboxRequest { outbox, to, force } = call.into_inner();
        outboxes::clear(&*self.routes, outbox, Some(to), force)
            .await
            .map(Response::new)
            .map_err(status::refused)
    }

    async fn list_drops(&self, _: Request<ListDropsRequest>) -> Reply<ListDropsResponse> {
        let drops = DropReason::ALL.map(|reason| DropCount {
            reason: reason.as_str().into(),
            messages: self.context.drops().get(reason),
        });
        Ok(Response::new(ListDropsResponse { drops: drops.into() }))
    }

    async fn forget_router(&self, call: Request<ForgetRouterRequest>) -> Reply<ForgetRouterResponse> {
        Caller::audited(&call);
        let name =
            RouterName::try_from(call.into_inner().name).map_err(|error| status::refused(error.into()))?;
        let position = self.routes.forget(&name).map_err(|error| match error {
            ForgetError::Unknown(_) => Status::not_found(error.to_string()),
            _ => Status::failed_precondition(error.to_string()),
        })?;
        self.store.synced(position).await.map_err(status::not_synced)?;
        Ok(Response::new(ForgetRouterResponse {}))
    }

    async fn relocate_queue(&self, call: Request<RelocateQueueRequest>) -> Reply<RelocateQueueResponse> {
        let (user, RelocateQueueRequest { name, to }) = (Caller::audited(&call).principal, call.into_inner());
        let relocated = async {
            let (name, to) = (name.parse()?, to.parse()?);
            [None, Some(&to)]
                .into_iter()
                .try_for_each(|home| user.check(Right::Administer, &Address::queue(&name, home)))?;
            self.relocation.relocate(&name, &to).await
        };
        let messages = relocated.await.map_err(status::refused)?;
        Ok(Response::new(RelocateQueueResponse { messages }))
    }

    async fn list_names(&self, call: Request<ListNamesRequest>) -> Reply<Self::ListNamesStream> {
        let listing = self.naming.list(call.into_inner().network).await;
        Ok(Response::new(stream::iter(names::in_parts(listing)).map(Ok).boxed()))
    }

    async fn list_replications(
        &self,
        _: Request<ListReplicationsRequest>,
    ) -> Reply<ListReplicationsResponse> {
        let replications = self.naming.replications().into_iter().map(|replication| Replication {
            name: replication.name,
            target: replication.target,
            state: replication.state.into(),
            entries: replication.entries,
            last_error: replication.last_error,
            clashes: replication.clashes,
        });
        Ok(Response::new(ListReplicationsResponse { replications: replications.collect() }))
    }

    async fn list_bridges(&self, _: Request<ListBridgesRequest>) -> Reply<ListBridgesResponse> {
        let bridges = self.bridges.status().into_iter().map(|bridge| Bridge {
            name: bridge.name,
            mode: bridge.mode.into(),
            local: bridge.local,
            other: bridge.other,
            driver: bridge.driver.map(String::from),
            state: bridge.state.as_str().into(),
            cause: bridge.cause,
            waiting: bridge.waiting,
            sent: bridge.sent,
            fetched: bridge.fetched,
        });
        Ok(Response::new(ListBridgesResponse { bridges: bridges.collect() }))
    }

    async fn backup(&self, call: Request<BackupRequest>) -> Reply<Self::BackupStream> {
        Caller::audited(&call);
        self.backups.begin().map(Response::new)
    }

    async fn list_traces(&self, _: Request<ListTracesRequest>) -> Reply<ListTracesResponse> {
        let traces = self.traces.status().into_iter().map(|trace| Trace {
            space: trace.space.as_str().into(),
            filter: trace.filter,
            set_by: trace.set_by.map(String::from),
        });
        Ok(Response::new(ListTracesResponse { traces: traces.collect() }))
    }

    async fn set_trace(&self, call: Request<SetTraceRequest>) -> Reply<SetTraceResponse> {
        Caller::audited(&call);
        let SetTraceRequest { space: name, filter } = call.into_inner();
        let space = Space::ALL.into_iter().find(|space| space.as_str() == name).ok_or_else(|| {
            let spaces = Space::ALL.map(Space::as_str).join(", ");
            Status::invalid_argument(format!("`{name:.64}` is no trace space; use one of {spaces}"))
        })?;
        self.traces.switch(space, filter).map_err(|error| Status::invalid_argument(error.to_string()))?;
        Ok(Response::new(SetTraceResponse {}))
    }
}
