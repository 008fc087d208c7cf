//! Channels: conversations with any reachable router, in frames of any size. A channel delivers in order
//! or breaks; it stores nothing and sends nothing again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::RouterSettings;
use apus_message::RouterName;
use apus_proto::route::Segment;
use apus_proto::route::packet::Kind;
use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::network::Network;

const SEGMENT_BYTES: usize = 128 << 10;
const WINDOW_BYTES: u64 = 4 << 20;
/// What a segment takes of the window beside its data, so that the inbox has a place for each.
const SEGMENT_COST: u64 = 1024;
const INBOX_SEGMENTS: usize = 2 * (WINDOW_BYTES / SEGMENT_COST) as usize;
/// The side that opens a channel sends no messages.
const MAX_REQUEST_BYTES: usize = 4 << 20;
const MAX_RESPONSE_BYTES: usize = RouterSettings::MESSAGE_SIZE_CEILING.0 as usize + MAX_REQUEST_BYTES;
const MAX_ACCEPTED: usize = 65_536;
const HEARTBEAT: Duration = Duration::from_secs(2);
/// Long, since segments queue behind other traffic on a slow link. A path that ends is noticed at once.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Key {
    peer: RouterName,
    channel: u64,
    opened_here: bool,
}

/// Dropping it closes the channel, after what has been sent.
pub(crate) struct Channel {
    pub outgoing: mpsc::Sender<Bytes>,
    incoming: mpsc::Receiver<Bytes>,
}

impl Channel {
    /// `None` if the channel has ended.
    pub async fn send(&self, frame: &impl Message) -> Option<()> {
        self.outgoing.send(frame.encode_to_vec().into()).await.ok()
    }

    /// Cancel-safe. `None` if the channel has ended, or the frame is not what it should be.
    pub async fn receive<F: Message + Default>(&mut self) -> Option<F> {
        F::decode(self.incoming.recv().await?).ok()
    }
}

pub(crate) struct Channels {
    network: Arc<Network>,
    inboxes: Mutex<HashMap<Key, mpsc::Sender<Segment>>>,
}

/// What each side has taken of the other's bytes.
#[derive(Clone, Copy, Default)]
struct Consumed {
    here: u64,
    there: u64,
}

impl Channels {
    pub fn new(network: &Arc<Network>) -> Arc<Self> {
        Arc::new(Self { network: network.clone(), inboxes: Mutex::default() })
    }

    pub fn open(self: &Arc<Self>, peer: &RouterName) -> Channel {
        self.start(Key { peer: peer.clone(), channel: fastrand::u64(..), opened_here: true })
    }

    /// Never waits. Returns the channel that the segment opens, if it does.
    pub fn receive(self: &Arc<Self>, peer: &RouterName, segment: Segment) -> Option<Channel> {
        let key = Key { peer: peer.clone(), channel: segment.channel, opened_here: !segment.from_opener };
        let opens = segment.from_opener && segment.sequence == 0 && !segment.end && {
            let inboxes = self.inboxes.lock();
            inboxes.len() < MAX_ACCEPTED && !inboxes.contains_key(&key)
        };
        let opened = opens.then(|| self.start(key.clone()));
        let inbox = self.inboxes.lock().get(&key).cloned();
        match inbox {
            // If the inbox is full the peer has overrun its window, and the gap ends the channel.
            Some(inbox) => drop(inbox.try_send(segment)),
            None if segment.end => {}
            None => self.post_end(&key),
        }
        opened
    }

    fn start(self: &Arc<Self>, key: Key) -> Channel {
        let ((outgoing, to_send), (received, incoming)) = (mpsc::channel(1), mpsc::channel(1));
        let (inbox, segments) = mpsc::channel(INBOX_SEGMENTS);
        self.inboxes.lock().insert(key.clone(), inbox);
        let channels = self.clone();
        self.network.context.spawn(async move {
            let consumed = watch::Sender::default();
            let was_closed = tokio::select! {
                biased;
                () = reassemble(&key, segments, received, &consumed) => false,
                closed = channels.transmit(&key, to_send, consumed.subscribe()) => closed.is_some(),
            };
            channels.inboxes.lock().remove(&key);
            if !was_closed {
                channels.post_end(&key);
            }
        });
        Channel { outgoing, incoming }
    }

    fn post_end(&self, key: &Key) {
        if let Some(path) = self.network.path(&key.peer) {
            let end = Segment {
                channel: key.channel,
                from_opener: key.opened_here,
                end: true,
                ..Segment::default()
            };
            path.link.post(self.network.packet(&key.peer, Kind::Segment(end)));
        }
    }

    /// `Some` once this side has closed the channel and said so, `None` if the path has gone.
    async fn transmit(
        &self,
        key: &Key,
        mut frames: mpsc::Receiver<Bytes>,
        mut consumed: watch::Receiver<Consumed>,
    ) -> Option<()> {
        let mut view = self.network.view.subscribe();
        // An opening can outrun the route to its sender.
        timeout(SILENCE, view.wait_for(|view| view.paths.contains_key(&key.peer))).await.ok()?.ok()?;
        let mut stamp = self.network.path(&key.peer)?.route.stamp;
        let (mut frame, mut sent, mut reported) = (None::<Bytes>, 0, 0);
        for sequence in 0.. {
            let mut segment = Segment {
                channel: key.channel,
                from_opener: key.opened_here,
                sequence,
                ..Segment::default()
            };
            let mut heartbeat = std::pin::pin!(sleep(HEARTBEAT));
            loop {
                let Consumed { here, there } = *consumed.borrow_and_update();
                if let Some(mut rest) = frame.take_if(|_| sent < there.saturating_add(WINDOW_BYTES)) {
                    segment.data = rest.split_to(rest.len().min(SEGMENT_BYTES));
                    frame = (!rest.is_empty()).then_some(rest);
                    segment.ends_frame = frame.is_none();
                    break;
                }
                if here - reported >= WINDOW_BYTES / 4 {
                    break;
                }
                tokio::select! {
                    biased;
                    next = frames.recv(), if frame.is_none() => match next {
                        Some(next) => frame = Some(next),
                        None => break segment.end = true,
                    },
                    changed = view.changed() => {
                        changed.ok()?;
                        // What was under way may be lost, which the next segment brings to light.
                        let now = self.network.path(&key.peer)?.route.stamp;
                        if std::mem::replace(&mut stamp, now) != now {
                            break;
                        }
                    }
                    changed = consumed.changed() => changed.ok()?,
                    () = &mut heartbeat => break,
                }
            }
            sent += cost(&segment);
            reported = consumed.borrow().here;
            segment.consumed = reported;
            let (is_end, link) = (segment.end, self.network.path(&key.peer)?.link);
            link.batches.send(self.network.packet(&key.peer, Kind::Segment(segment))).await.ok()?;
            if is_end {
                break;
            }
        }
        Some(())
    }
}

fn cost(segment: &Segment) -> u64 {
    if segment.data.is_empty() && !segment.ends_frame { 0 } else { segment.data.len() as u64 + SEGMENT_COST }
}

/// Ends at a gap, at silence, or when the peer has closed the channel.
async fn reassemble(
    key: &Key,
    mut segments: mpsc::Receiver<Segment>,
    frames: mpsc::Sender<Bytes>,
    consumed: &watch::Sender<Consumed>,
) {
    let (limit, mut frame) =
        (if key.opened_here { MAX_RESPONSE_BYTES } else { MAX_REQUEST_BYTES }, Vec::new());
    for sequence in 0.. {
        let Ok(Some(segment)) = timeout(SILENCE, segments.recv()).await else { return };
        if segment.end || segment.sequence != sequence || frame.len() + segment.data.len() > limit {
            return;
        }
        consumed.send_modify(|consumed| {
            *consumed = Consumed { here: consumed.here + cost(&segment), there: segment.consumed }
        });
        frame.extend_from_slice(&segment.data);
        if segment.ends_frame {
            // If this side has closed, what it sent last must still go out.
            let _ = frames.send(std::mem::take(&mut frame).into()).await;
        }
    }
}
