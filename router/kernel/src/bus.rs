//! The event bus. It carries typed facts and keeps the latest per key, so a slow or late listener
//! still arrives at the current state and publishing never waits.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

/// Something that is true of the router until it is retracted or replaced.
pub trait Fact: Clone + PartialEq + Send + Sync + 'static {
    /// Facts of one type replace each other when their keys are equal.
    fn key(&self) -> &str;
}

type Board<F> = watch::Sender<BTreeMap<String, F>>;

#[derive(Clone, Default)]
pub struct Bus {
    boards: Arc<Mutex<HashMap<TypeId, Box<dyn Any + Send>>>>,
}

impl Bus {
    fn board<F: Fact>(&self) -> Board<F> {
        let mut boards = self.boards.lock();
        let board = boards.entry(TypeId::of::<F>()).or_insert_with(|| Box::new(Board::<F>::default()));
        board.downcast_ref::<Board<F>>().expect("boards are keyed by their type").clone()
    }

    pub fn publish<F: Fact>(&self, fact: F) {
        self.board::<F>()
            .send_if_modified(|facts| facts.insert(fact.key().into(), fact.clone()) != Some(fact));
    }

    pub fn retract<F: Fact>(&self, key: &str) {
        self.board::<F>().send_if_modified(|facts| facts.remove(key).is_some());
    }

    pub fn get<F: Fact>(&self, key: &str) -> Option<F> {
        self.board::<F>().borrow().get(key).cloned()
    }

    /// The facts of one type, ordered by key.
    pub fn all<F: Fact>(&self) -> Vec<F> {
        self.board::<F>().borrow().values().cloned().collect()
    }

    pub fn watch<F: Fact>(&self) -> Watcher<F> {
        let board = self.board::<F>();
        let mut changes = board.subscribe();
        changes.mark_changed();
        Watcher { _board: board, changes }
    }
}

pub struct Watcher<F> {
    _board: Board<F>,
    changes: watch::Receiver<BTreeMap<String, F>>,
}

impl<F: Fact> Watcher<F> {
    /// Returns at once the first time, later whenever the facts have changed. Cancel-safe.
    pub async fn changed(&mut self) {
        self.changes.changed().await.expect("the watcher keeps its board open");
    }

    /// The current facts: at once the first time, later whenever they have changed. Cancel-safe.
    pub async fn next(&mut self) -> Vec<F> {
        self.changed().await;
        self.changes.borrow_and_update().values().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Debug, PartialEq)]
    struct Depth(&'static str, u32);

    impl Fact for Depth {
        fn key(&self) -> &str {
            self.0
        }
    }

    #[tokio::test]
    async fn a_late_and_slow_listener_arrives_at_the_current_state() {
        let bus = Bus::default();
        bus.publish(Depth("a", 1));
        let mut watcher = bus.watch::<Depth>();
        assert_eq!(watcher.next().await, [Depth("a", 1)]);

        (0..1000).for_each(|depth| bus.publish(Depth("b", depth)));
        bus.retract::<Depth>("a");
        assert_eq!(watcher.next().await, [Depth("b", 999)]);
        assert_eq!(bus.get("b"), Some(Depth("b", 999)));
    }

    #[tokio::test]
    async fn repeating_a_fact_wakes_nobody() {
        let bus = Bus::default();
        bus.publish(Depth("a", 1));
        let mut watcher = bus.watch::<Depth>();
        watcher.next().await;
        bus.publish(Depth("a", 1));
        assert!(!watcher.changes.has_changed().unwrap());
    }
}
