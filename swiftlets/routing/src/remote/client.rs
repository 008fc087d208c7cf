//! Keeps a consumer attached to its queue's home, through one channel after another.

use std::sync::Arc;
use std::time::Duration;

use apus_kernel::Space;
use apus_kernel::services::{Access, Refusal};
use apus_message::{Envelope, RouterName};
use apus_proto::route::opening::Purpose;
use apus_proto::route::{Consume, Opening, Supply};
use prost::Message;

use super::consumer::Shared;
use super::standing::Standing;
use super::{Place, Remote, from_wire, no_path};

const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// `predecessors` are the closed consumers of the same queue. What they gave back has to be there before
/// this one takes anything, or a client that opens a consumer for each message would see them out of order.
pub(super) async fn run(
    remote: Arc<Remote>,
    place: Place,
    consume: Consume,
    shared: Arc<Shared>,
    predecessors: Vec<Arc<Shared>>,
) {
    for predecessor in predecessors {
        predecessor.until(Standing::is_heard).await;
    }
    let (router, mut view) = (&place.1, remote.network.view.subscribe());
    let mut has_been_attached = false;
    while !shared.standing.lock().has_left {
        if !view.borrow_and_update().paths.contains_key(router) {
            if consume.browse {
                shared.report(|standing| standing.refusal = Some(no_path(router)));
                break;
            }
            shared.report(|standing| standing.is_away = true);
            tokio::select! {
                biased;
                () = shared.until(|standing| standing.has_left) => {}
                _ = view.changed() => {}
            }
            continue;
        }
        let refusal = converse(&remote, &place, &consume, &shared).await;
        // After a break, the consumer in the way of an exclusive queue may be this one's former self.
        let refusal = refusal
            .filter(|refusal| !(has_been_attached && matches!(refusal, Refusal::InUse(_))))
            .or_else(|| consume.browse.then(|| no_path(router)));
        has_been_attached = true;
        let is_refused = refusal.is_some();
        shared.report(|standing| {
            standing.end_session();
            (standing.is_away, standing.refusal) = (true, refusal);
        });
        if is_refused || shared.standing.lock().has_left {
            break;
        }
        let tracer = remote.network.context.tracer();
        tracer.event(
            Space::Routing,
            router.as_str(),
            format_args!("a consumer of `{}` attaches again", place.0),
        );
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    remote.forget(&place, &shared);
}

/// Ends when the consumer is finished, the channel breaks, or the home refuses.
async fn converse(remote: &Remote, place: &Place, consume: &Consume, shared: &Shared) -> Option<Refusal> {
    let mut channel = remote.channels.open(&place.1);
    channel.send(&Opening { purpose: Some(Purpose::Consume(consume.clone())) }).await?;
    shared.report(Standing::begin_session);
    let outgoing = channel.outgoing.clone();
    let demand = async {
        // Worded only once there is room, so that any number of events cost one frame.
        while let Ok(room) = outgoing.reserve().await {
            shared.until(Standing::has_news).await;
            let demand = shared.standing.lock().next_demand().expect("it has news");
            room.send(demand.encode_to_vec().into());
        }
        // A refusal may still be waiting to be read.
        std::future::pending().await
    };
    let checks_users = remote.network.context.service::<dyn Access>().is_enforced();
    let supply = async {
        loop {
            let mut supply: Supply = channel.receive().await?;
            if let Some(refusal) = &supply.refusal {
                return Some(from_wire(refusal, place));
            }
            if checks_users {
                name_the_router(&mut supply, &place.1);
            }
            shared.report(|standing| standing.supplied(supply));
        }
    };
    tokio::select! {
        biased;
        refusal = supply => refusal,
        () = shared.until(Standing::is_finished) => None,
        () = demand => None,
    }
}

/// Another router answers for its own users only, so JMSXUserID becomes `user@router`, as it does on a lane.
fn name_the_router(supply: &mut Supply, router: &RouterName) {
    for delivery in &mut supply.deliveries {
        let sections = std::mem::take(&mut delivery.sections);
        let message = apus_message::Message { envelope: Envelope::non_persistent(), sections };
        delivery.sections = message.vouched_for(|user| Some(format!("{}@{router}", user?))).sections;
    }
}
