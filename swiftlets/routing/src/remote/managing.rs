//! Admin calls between routers, each over a channel of its own. What they mean and who may make them is the
//! management swiftlet's business.

use std::sync::Weak;
use std::time::Duration;

use apus_kernel::services::{AdminError, Code, Management, Reach, Responses, RoutedCall, RoutedCalls};
use apus_message::RouterName;
use apus_proto::route::call_step::Step;
use apus_proto::route::opening::Purpose;
use apus_proto::route::{self as wire, CallEnd, CallStep, Echo, Manage, Opening};
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Remote;
use crate::channel::Channel;

/// For the first sign of life only. The call itself may take as long as it needs.
const TAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ERROR_CHARS: usize = 2000;

fn reach_to_wire(reach: Reach) -> Option<wire::Reach> {
    Some(match reach {
        Reach::Everywhere => wire::Reach { everywhere: true, routers: Vec::new() },
        Reach::Routers(routers) => {
            wire::Reach { everywhere: false, routers: routers.into_iter().map(String::from).collect() }
        }
    })
}

fn reach_from_wire(reach: Option<wire::Reach>) -> Reach {
    match reach.unwrap_or_default() {
        wire::Reach { everywhere: true, .. } => Reach::Everywhere,
        reach => Reach::Routers(reach.routers.iter().filter_map(|name| name.parse().ok()).collect()),
    }
}

fn broken(router: &RouterName) -> AdminError {
    let problem =
        format!("the path to router `{router}` broke; the call may or may not have been carried out");
    AdminError::new(Code::Aborted, problem)
}

async fn next_response(channel: &mut Channel, router: &RouterName) -> Result<Option<Bytes>, AdminError> {
    match channel.receive::<CallStep>().await.and_then(|frame| frame.step) {
        Some(Step::Response(response)) => Ok(Some(response)),
        Some(Step::End(CallEnd { code: 0, .. })) => Ok(None),
        Some(Step::End(CallEnd { code, message })) => {
            let message: String =
                message.chars().filter(|it| !it.is_control()).take(MAX_ERROR_CHARS).collect();
            Err(AdminError::new(code.into(), format!("at router `{router}`: {message}")))
        }
        None => Err(broken(router)),
    }
}

impl Remote {
    /// Returns once the other router has taken the call.
    async fn begin(&self, router: &RouterName, purpose: Purpose) -> Result<Channel, AdminError> {
        if !self.network.known.contains(router) {
            let problem = format!("router `{router}` is not known here; see `apus show routers`");
            return Err(AdminError::not_found(problem));
        }
        self.check_path(router)?;
        let stamp = || self.network.path(router).map(|path| path.route.stamp);
        let (before, mut channel) = (stamp(), self.channels.open(router));
        let taken = async {
            channel.send(&Opening { purpose: Some(purpose) }).await?;
            channel.receive::<CallStep>().await
        };
        match timeout(TAKE_TIMEOUT, taken).await {
            Ok(Some(_)) => Ok(channel),
            // A router closes a channel whose purpose it does not know.
            Ok(None) if before.is_some() && stamp() == before => Err(AdminError::new(
                Code::Unimplemented,
                format!(
                    "router `{router}` is too old to take calls from other routers; upgrade it, or call it by its own URL"
                ),
            )),
            Ok(None) => Err(broken(router)),
            Err(_) => Err(AdminError::new(
                Code::DeadlineExceeded,
                format!(
                    "router `{router}` has not answered in {} s, and may still carry the call out; see `apus ping {router}`",
                    TAKE_TIMEOUT.as_secs()
                ),
            )),
        }
    }

    /// Without a call, it is an echo.
    pub(super) async fn serve_call(
        &self,
        from: RouterName,
        call: Option<Manage>,
        mut channel: Channel,
    ) -> Option<()> {
        channel.send(&CallStep::default()).await?;
        let outgoing = channel.outgoing.clone();
        let answer = async {
            if let Some(call) = call {
                let ending = match self.carry_out(from, call, &outgoing).await {
                    Ok(()) => CallEnd::default(),
                    Err(error) => CallEnd { code: error.code.into(), message: error.message },
                };
                report(&outgoing, Step::End(ending)).await;
            }
            // The caller closes the channel: an end from here could overtake the last responses.
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = answer => None,
            _ = channel.receive::<Opening>() => None,
        }
    }

    async fn carry_out(
        &self,
        from: RouterName,
        call: Manage,
        outgoing: &mpsc::Sender<Bytes>,
    ) -> Result<(), AdminError> {
        let management = self.management.get().and_then(Weak::upgrade).ok_or_else(AdminError::stopping)?;
        let Manage { method, request, user, monitors, administers } = call;
        let (monitors, administers) = (reach_from_wire(monitors), reach_from_wire(administers));
        let mut responses =
            management.serve(from, RoutedCall { method, request, user, monitors, administers }).await?;
        while let Some(response) = responses.try_next().await? {
            report(outgoing, Step::Response(response)).await;
        }
        Ok(())
    }
}

/// It fails only on a channel that has ended, which ends the call too.
async fn report(outgoing: &mpsc::Sender<Bytes>, step: Step) {
    let _ = outgoing.send(CallStep { step: Some(step) }.encode_to_vec().into()).await;
}

#[async_trait]
impl RoutedCalls for Remote {
    fn set_management(&self, management: Weak<dyn Management>) {
        self.management.get_or_init(|| management);
    }

    async fn call(&self, router: &RouterName, call: RoutedCall) -> Result<Responses, AdminError> {
        let RoutedCall { method, request, user, monitors, administers } = call;
        let (monitors, administers) = (reach_to_wire(monitors), reach_to_wire(administers));
        let mut channel = self
            .begin(router, Purpose::Manage(Manage { method, request, user, monitors, administers }))
            .await?;
        // Awaited here, so that a refusal comes as it would from this router: in place of the stream.
        let Some(first) = next_response(&mut channel, router).await? else {
            return Ok(stream::empty().boxed());
        };
        let rest = stream::try_unfold((channel, router.clone()), |(mut channel, router)| async move {
            let response = next_response(&mut channel, &router).await;
            response.map(|response| response.map(|response| (response, (channel, router))))
        });
        Ok(stream::iter([Ok(first)]).chain(rest).boxed())
    }

    async fn echo(&self, router: &RouterName) -> Result<(), AdminError> {
        self.begin(router, Purpose::Echo(Echo {})).await.map(drop)
    }
}
