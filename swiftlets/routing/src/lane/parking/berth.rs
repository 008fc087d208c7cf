//! A parked lane with its two sides and its place on disk.

use std::time::Duration;

use apus_kernel::services::{Commit, Position, Store};
use apus_proto::route::packet::Kind;
use apus_proto::route::{Batch, Packet, Receipt};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Key;
use super::lane::{Label, ParkedLane};
use super::shelf::{Record, Shelf};
use crate::lane::marks::Marks;
use crate::lane::way::Way;
use crate::network::Network;
use crate::table::LinkId;

/// How long a receipt stays once it could be passed on, in case it is lost on its way.
const LINGER: Duration = Duration::from_secs(60);
/// How long the start of a large message stays, once it has gone on and its origin could have sent the rest.
/// The origin may have lost or purged that message.
const AWAITS_REST: Duration = Duration::from_secs(120);

pub(super) struct Berth {
    pub lane: ParkedLane,
    pub shelf: Shelf,
    /// The routers that the latest batch had passed.
    pub passed: Vec<String>,
    pub way: Option<Way>,
    pub way_back: Option<LinkId>,
    /// When the origin's side was last heard of, or came back.
    last_visit: Instant,
    /// Since when the origin has been reachable and has sent nothing.
    silent_since: Instant,
    pub last_answer: Instant,
    /// When acknowledgements came, unless the origin's side has been heard of since.
    unconfirmed_since: Option<Instant>,
    /// How long the way back may be dead unnoticed.
    idle_timeout: Duration,
    /// The size of the batch that did not fit.
    pub refused_bytes: u64,
    /// The commit of the latest batch.
    pub written: Position,
    stored: Option<Record>,
    /// Wakes the berth's task. Dropping it ends that.
    pub changed: watch::Sender<()>,
}

impl Berth {
    pub fn new(shelf: Shelf, passed: Vec<String>, attempt: u64) -> Self {
        let mut lane = ParkedLane::default();
        lane.attempt = attempt;
        Self {
            lane,
            shelf,
            passed,
            way: None,
            way_back: None,
            last_visit: Instant::now(),
            silent_since: Instant::now(),
            last_answer: Instant::now(),
            unconfirmed_since: None,
            idle_timeout: Duration::ZERO,
            refused_bytes: 0,
            written: Position(0),
            stored: None,
            changed: watch::Sender::default(),
        }
    }

    pub fn recovered(record: Record, labels: Vec<(Position, Label)>) -> Self {
        let mut berth = Self::new(Shelf(record.shelf), record.passed.clone(), 0);
        berth.lane.acknowledged.extend(record.acknowledged.iter().copied());
        berth.lane.beyond.extend(record.beyond.iter().copied());
        labels.into_iter().for_each(|(number, label)| berth.lane.park(number, label));
        Self { stored: Some(record), ..berth }
    }

    pub fn note_batch(&mut self, passed: &[String]) {
        if self.passed != passed {
            // It may come from the very router that was further on, which must not hear of its own batches.
            self.lane.beyond = Marks::default();
            self.passed = passed.to_vec();
        }
        (self.last_visit, self.silent_since, self.unconfirmed_since) = (Instant::now(), Instant::now(), None);
    }

    pub fn hear(&mut self, receipt: Receipt) {
        let before = self.lane.acknowledged.clone();
        self.lane.hear(receipt);
        self.last_answer = Instant::now();
        if self.lane.acknowledged != before {
            self.unconfirmed_since = Some(self.last_answer);
        }
        if self.lane.is_passing() && !self.lane.is_empty() && self.silent_since.elapsed() > AWAITS_REST {
            self.lane.evict_down_to(0);
        }
    }

    /// When it may go, if nothing waits in it. The origin may have left just as the target came, and a receipt
    /// that is passed into its dead link must still be here when that shows.
    pub fn ends_at(&self) -> Instant {
        let is_target_back = self.way.as_ref().is_some_and(|way| way.is_whole);
        let visited = self.last_visit + if is_target_back { Duration::ZERO } else { LINGER };
        self.unconfirmed_since.map_or(visited, |since| visited.max(since + 2 * self.idle_timeout))
    }

    /// Looks at both sides afresh.
    pub fn find_way(&mut self, network: &Network, key: &Key) {
        let (way, stamp) = (network.way(&key.target, &self.passed), |way: &Way| way.stamp);
        if way.as_ref().map(stamp) != self.way.as_ref().map(stamp) {
            self.lane.set_onward(way.as_ref().map(|_| fastrand::u64(..)));
            (self.way, self.silent_since) = (way, Instant::now());
            // The origin has a route of its own then, and takes no batch of its own lane from others.
            if network.path(&key.target).is_some_and(|path| path.route.path.contains(&key.origin)) {
                self.lane.give_up();
            }
        }
        if self.way.is_none() || network.path(&key.origin).is_none() {
            self.silent_since = Instant::now();
        }
        let link_back = network.way_back(&key.origin, &self.passed).map(|(link, _)| link);
        self.idle_timeout = link_back.as_ref().map_or(Duration::ZERO, |link| link.peer.idle_timeout);
        let way_back = link_back.map(|link| link.peer.link);
        if std::mem::replace(&mut self.way_back, way_back) != way_back {
            (self.lane.receipt_due, self.last_visit) = (true, Instant::now());
        }
    }

    /// A route to the target may lead back through routers that the batches have passed, which is no loop.
    pub fn packet(&self, network: &Network, key: &Key, batch: Batch) -> Packet {
        let mut packet = network.packet(&key.target, Kind::Batch(Batch { lane: key.to_wire(), ..batch }));
        let route = network.path(&key.target).map(|path| path.route);
        let is_ahead = |name: &str| route.iter().flat_map(|route| &route.path).any(|it| it.as_str() == name);
        let behind = self.passed.iter().skip(1).filter(|name| !is_ahead(name)).cloned();
        packet.passed.splice(..0, [key.origin.to_string()].into_iter().chain(behind));
        packet
    }

    fn record(&self) -> Record {
        Record {
            shelf: self.shelf.0,
            passed: self.passed.clone(),
            acknowledged: self.lane.acknowledged.to_wire(),
            beyond: self.lane.beyond.to_wire(),
        }
    }

    fn changes(&mut self, key: &Key, record: Option<Record>) -> Commit {
        let removed = Some(std::mem::take(&mut self.lane.removed)).filter(|numbers| !numbers.is_empty());
        let mut commit: Commit = removed.into_iter().flat_map(|numbers| self.shelf.remove(numbers)).collect();
        if record != self.stored {
            commit.push(Record::change(key, record.as_ref()));
            self.stored = record;
        }
        commit
    }

    pub fn park(&mut self, store: &dyn Store, key: &Key, batch: &Batch, label: Label) {
        let commit = self.changes(key, Some(self.record()));
        let (number, written) = self.shelf.put(store, commit, batch, label);
        self.lane.park(number, label);
        self.written = written;
    }

    pub fn has_news(&self) -> bool {
        !(self.lane.is_idle() && self.lane.acknowledged.is_empty())
    }

    /// With both sides up, only batches are worth the disk.
    pub fn save(&mut self, store: &dyn Store, key: &Key) {
        let is_cut_off = self.way.is_none() || self.way_back.is_none();
        let record = (!self.lane.is_empty() || (is_cut_off && self.has_news())).then(|| self.record());
        let commit = self.changes(key, record);
        if !commit.is_empty() {
            store.commit(commit);
        }
    }

    pub fn erase(self, store: &dyn Store, key: &Key) {
        if self.stored.is_some() {
            store.commit(vec![self.shelf.clear(), Record::change(key, None)]);
        }
    }

    /// `None` if nothing waits here.
    pub fn waiting_for(&self, key: &Key) -> Option<String> {
        match &self.way {
            _ if self.lane.is_empty() => (self.way_back.is_none() && !self.lane.acknowledged.is_empty())
                .then(|| format!("router `{}` to fetch its receipt", key.origin)),
            None => Some(format!("a path to router `{}`", key.target)),
            Some(_) => Some(self.lane.blocked().unwrap_or("a receipt").into()),
        }
    }
}
