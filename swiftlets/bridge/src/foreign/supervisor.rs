//! A bridge's task: connects, connects again, follows reloads, and at last unsubscribes.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use apus_kernel::Span;
use apus_message::Kind;
use futures_util::FutureExt;
use tokio::time::{sleep, timeout};

use super::health::Part;
use super::{Bridge, ForeignBridges, Plan, session};
use crate::driver::{Connection, Event, Failure, Identity, Request};
use crate::{ForeignBridge, Mode};

pub async fn run(bridges: Arc<ForeignBridges>, bridge: Arc<Bridge>) {
    if AssertUnwindSafe(follow_plans(&bridges, &bridge)).catch_unwind().await.is_err() {
        bridge.context.fail(format!("the task of bridge `{}` has panicked", bridge.name));
    }
}

async fn follow_plans(bridges: &ForeignBridges, bridge: &Bridge) {
    let (mut plans, stopping) = (bridge.plan.subscribe(), bridge.context.stopping());
    let identity = Identity {
        bridge: bridge.name.to_string(),
        subscription: format!("{}@{}", bridge.name, bridge.context.router()),
        max_message_size: bridges.max_message_size,
    };
    let task = Task { bridge, identity };
    while !stopping.is_cancelled() {
        bridge.health.set_connected(false);
        let plan = plans.borrow_and_update().clone();
        let stop = async { _ = stopping.run_until_cancelled(plans.changed()).await }.shared();
        match (plan, bridge.memory.subscription()) {
            (Some(plan), _) => task.serve(&plan, stop).await,
            (None, Some(settings)) => _ = unless(stop, task.unsubscribe_at_last(&settings)).await,
            (None, None) if bridges.retire(bridge) => return bridges.delete_spent_outboxes(),
            (None, None) => {}
        }
    }
}

async fn unless<T>(stop: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = stop => None,
        result = work => Some(result),
    }
}

struct Task<'a> {
    bridge: &'a Bridge,
    identity: Identity,
}

impl Task<'_> {
    async fn serve(&self, plan: &Plan, stop: impl Future<Output = ()> + Clone) {
        let (health, settings) = (&self.bridge.health, &plan.settings);
        // An always-on bridge has no consumers to tell.
        let demand = (settings.mode == Mode::StandIn).then_some(&plan.demand);
        if let Some(mut state) = demand.map(|demand| demand.lock()) {
            (state.outage, state.kind) = (None, settings.foreign_kind());
        }
        let mut failures = 0u32;
        while let Some(connected) = unless(stop.clone(), self.connect_to_serve(settings)).await {
            let cause = match connected {
                Ok(connection) => {
                    failures = 0;
                    tracing::info!("bridge `{}`: connected to {}", self.bridge.name, settings.foreign_end());
                    health.set_connected(true);
                    demand.iter().for_each(|demand| demand.lock().set_reachable(connection.kind()));
                    let Err(failure) = session::run(self.bridge, plan, connection, stop.clone()).await else {
                        break;
                    };
                    health.set_connected(false);
                    format!("the connection is lost: {failure}")
                }
                Err(failure) => failure.cause,
            };
            demand.iter().for_each(|demand| demand.lock().set_outage(cause.clone()));
            failures = failures.saturating_add(1);
            unless(stop.clone(), self.pause(settings, failures, cause)).await;
        }
        demand.iter().for_each(|demand| demand.lock().set_outage("its bridge has stopped".into()));
    }

    async fn pause(&self, settings: &ForeignBridge, failures: u32, cause: String) {
        let pause = settings.reconnect.pause(failures);
        self.bridge
            .health
            .trace(format_args!("failure {failures}, next attempt in {}: {cause}", Span(pause)));
        self.bridge.health.set(Part::Connection, Some(cause));
        sleep(pause).await;
    }

    async fn connect(&self, settings: &ForeignBridge) -> Result<Box<dyn Connection>, Failure> {
        let driver = super::driver(settings, self.identity.clone()).map_err(Failure::new)?;
        within(settings, "connect", driver.connect()).await
    }

    /// Also deletes a subscription that earlier settings have made, and these have no use for.
    async fn connect_to_serve(&self, settings: &ForeignBridge) -> Result<Box<dyn Connection>, Failure> {
        let mut connection = self.connect(settings).await?;
        let subscribes = connection.kind() == Kind::Topic && settings.mode != Mode::Out;
        if !subscribes
            && self.bridge.memory.subscription().is_some()
            && let Err(failure) = self.unsubscribe(settings, &mut *connection).await
        {
            self.bridge.health.warn(format_args!("{failure}"));
        }
        Ok(connection)
    }

    async fn unsubscribe(
        &self,
        settings: &ForeignBridge,
        connection: &mut dyn Connection,
    ) -> Result<(), Failure> {
        let name = &self.identity.subscription;
        connection.request(Request::Unsubscribe);
        let answer = async {
            loop {
                if let Event::Unsubscribed(result) = connection.event().await? {
                    return result
                        .map_err(|cause| Failure::new(format!("cannot unsubscribe `{name}`: {cause}")));
                }
            }
        };
        within(settings, "unsubscribe", answer).await?;
        tracing::info!("bridge `{}`: its subscription `{name}` is deleted", self.bridge.name);
        self.bridge.memory.note_subscription(None);
        Ok(())
    }

    async fn unsubscribe_at_last(&self, settings: &ForeignBridge) {
        let attempt = || async {
            let mut connection = self.connect(settings).await?;
            let result = self.unsubscribe(settings, &mut *connection).await;
            _ = timeout(session::FAREWELL, connection.close()).await;
            result
        };
        let mut failures = 0u32;
        while let Err(failure) = attempt().await {
            failures = failures.saturating_add(1);
            self.pause(settings, failures, failure.cause).await;
        }
    }
}

async fn within<T>(
    settings: &ForeignBridge,
    action: &str,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let limit = settings.timeout();
    let silence = |_| Failure::new(format!("cannot {action}: no answer within {}", Span(limit)));
    timeout(limit, work).await.map_err(silence)?
}
