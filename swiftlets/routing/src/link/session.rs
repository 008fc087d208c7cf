//! A link from its handshake to its end.

use apus_kernel::Space;
use apus_message::RouterName;
use apus_proto::route::frame::Kind;
use apus_proto::route::{Frame, Hello, Ping};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;
use tonic::Streaming;

use super::announcer::Announcer;
use super::proof::Evidence;
use super::socket::Pulse;
use super::trust::Trust;
use super::{Link, Outbox, describe};
use crate::service::Routing;

const MAX_REASON_CHARS: usize = 300;

/// Why a link ended.
pub(super) enum End {
    /// One side turned the other down, so trying again at once would be of no use.
    Refused(String),
    Broken(String),
}

/// The frames that arrive, until the other side hangs up or an error says why the connection broke.
pub(super) type Inbound = BoxStream<'static, Result<Frame, String>>;

pub(super) fn from_grpc(frames: Streaming<Frame>) -> Inbound {
    frames.map_err(|status| describe(&status)).boxed()
}

pub(super) struct Session {
    pub inbound: Inbound,
    pub outbound: mpsc::Sender<Frame>,
    pub pulse: Pulse,
    pub evidence: Evidence,
}

/// The frames that a side sends, beginning with its `Hello`.
pub(super) fn opening_with(hello: &Hello) -> (mpsc::Sender<Frame>, mpsc::Receiver<Frame>) {
    let (sender, receiver) = mpsc::channel(1);
    sender.try_send(Frame { kind: Some(Kind::Hello(hello.clone())) }).expect("the channel is new");
    (sender, receiver)
}

pub(super) async fn next_frame(inbound: &mut Inbound) -> Result<Frame, End> {
    match inbound.try_next().await {
        Ok(Some(Frame { kind: Some(Kind::Goodbye(goodbye)) })) => {
            let reason: String =
                goodbye.reason.chars().filter(|c| !c.is_control()).take(MAX_REASON_CHARS).collect();
            Err(End::Refused(format!("the other router says: {reason}")))
        }
        Ok(Some(frame)) => Ok(frame),
        Ok(None) => Err(End::Broken("the other router closed the link".into())),
        Err(why) => Err(End::Broken(why)),
    }
}

impl Session {
    /// `on_up` is called once both sides have let the link in.
    pub async fn run(
        mut self,
        routing: &Routing,
        ours: &Hello,
        dialled_here: bool,
        on_up: impl FnOnce(&RouterName),
    ) -> End {
        let _close = self.pulse.closed.clone().drop_guard();
        let (mut admitted, outbox) = match self.admit(routing, ours, dialled_here).await {
            Ok(admitted) => admitted,
            Err(end) => return end,
        };
        let (link, trust, was_up) = (&admitted.link, &admitted.trust, &mut admitted.was_up);
        let on_up = |peer: &RouterName| {
            *was_up = true;
            on_up(peer);
        };
        let (tracer, peer) = (routing.context.tracer(), link.peer.name.as_str());
        let side = if dialled_here { "here" } else { "there" };
        tracer.event(
            Space::Routing,
            peer,
            format_args!("link admitted, dialled {side}, at cost {}", link.peer.cost),
        );
        let end = tokio::select! {
            biased;
            // The task is about to be dropped, and the link's end is no news.
            () = routing.context.stopping().cancelled() => std::future::pending().await,
            () = self.pulse.closed.cancelled() => End::Broken("a newer link has replaced it".into()),
            () = trust.revised(routing) => End::Broken("its entry under `auth.routers` has changed".into()),
            end = read(routing, link, trust, &mut self.inbound, on_up) => end,
            // The reader learns why the connection has gone.
            () = async { write(routing, link, outbox, &self.outbound).await; std::future::pending().await } => unreachable!(),
        };
        let (End::Refused(why) | End::Broken(why)) = &end;
        tracer.event(Space::Routing, peer, format_args!("link ended: {why}"));
        admitted.why_ended = Some(why.clone());
        end
    }
}

async fn read(
    routing: &Routing,
    link: &Link,
    trust: &Trust,
    inbound: &mut Inbound,
    on_up: impl FnOnce(&RouterName),
) -> End {
    let mut on_up = Some(on_up);
    loop {
        let unpack =
            |frame| link.line.unpack(frame, &link.peer.name, routing.context.now()).map_err(End::Refused);
        let understood = match next_frame(inbound).await.and_then(unpack) {
            Err(end) => return end,
            Ok(Some(Kind::Packet(packet)))
                if !(trust.believes(&packet) && routing.network.may_enter(link, &packet)) =>
            {
                Ok(())
            }
            Ok(Some(Kind::Packet(packet))) => routing.receive(packet),
            Ok(Some(Kind::Routes(update))) => {
                let update = trust.sift(update, &mut link.doubted.lock());
                routing.network.update_routes(link, &update)
            }
            Ok(Some(Kind::Ping(Ping { wants_answer: true }))) => {
                link.post_control(Kind::Ping(Ping::default()));
                Ok(())
            }
            Ok(_) => Ok(()),
        };
        if let Err(error) = understood {
            return End::Refused(format!("the other router sent an invalid name: {error}"));
        }
        if let Some(on_up) = on_up.take() {
            on_up(&link.peer.name);
        }
    }
}

async fn write(routing: &Routing, link: &Link, mut outbox: Outbox, outbound: &mpsc::Sender<Frame>) {
    let view = routing.network.view.subscribe();
    let mut announcer = Announcer::new(routing.context.router().clone(), link, view);
    let mut heartbeat = tokio::time::interval(link.peer.idle_timeout / 3);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut own_first = false;
    // Choosing only once there is room lets a late control frame overtake waiting batches.
    while let Ok(room) = outbound.reserve().await {
        // Our own batches and other routers' take turns at going first.
        own_first = !own_first;
        let batch = async {
            link.line.paced().await;
            if own_first && let Ok(packet) = outbox.batches.try_recv() {
                return packet;
            }
            tokio::select! {
                biased;
                packet = link.transit.next() => packet,
                Some(packet) = outbox.batches.recv() => packet,
            }
        };
        let kind = tokio::select! {
            biased;
            frame = link.line.next(&routing.context) => frame,
            update = announcer.next() => Kind::Routes(update),
            _ = heartbeat.tick() => link.line.heartbeat(routing.context.now()),
            Some(frame) = outbox.control.recv() => frame,
            packet = batch => Kind::Packet(packet),
        };
        if !matches!(&kind, Kind::Packet(packet) if !routing.network.may_leave(link, packet)) {
            room.send(link.line.pack(kind));
        }
    }
}
