//! For fuzzing: recovery, `verify` and `salvage` on journals that are damaged, or forged with the right
//! checksums. An input is a `Script`.

mod script;
mod seeds;

use std::sync::Arc;

use apus_kernel::services::{Change, Store};
use apus_message::{Envelope, Message, Timestamp};
use prost::Message as _;

use super::{GEOMETRY, SimDisk};
use crate::offline::Examination;
use crate::records::placement;
use crate::recovery;
use script::Script;
pub use seeds::seeds;

const ROUTER: &str = "hq";

/// Says whether the journal could be recovered.
///
/// # Panics
/// If a property does not hold.
pub fn check(input: &[u8]) -> bool {
    let Ok(script) = Script::decode(input) else { return false };
    let disk = script.write().expect("the disk has room");
    let (router, before) = (ROUTER.parse().expect("a valid name"), disk.state().files());
    if let Ok(examination) = Examination::of_disk(Arc::new(disk.clone())) {
        check_salvage(&examination);
    }
    assert!(disk.state().files() == before, "examining has changed the journal");

    _ = disk.messages(&router);
    let mut writer = match recovery::open(Arc::new(disk.clone()), &router, GEOMETRY) {
        Ok(recovered) => recovered.writer,
        Err(error) => {
            assert!(disk.state().files() == before, "recovery has changed the journal, and failed: {error}");
            return false;
        }
    };
    let store = writer.journal().clone();
    let message = Message { envelope: Envelope::persistent(), sections: "new".into() };
    let enqueue = Change::Enqueue {
        burst: message.clone().into(),
        staged: None,
        placements: [placement(41)].into(),
        at: Timestamp(1),
    };
    let number = store.commit(vec![enqueue]);
    // Damage that recovery had no need to read may still stop the writer.
    let rest = (0..100).map(|_| writer.round()).find(|round| !matches!(round, Ok(true)));
    if rest.expect("the writer never comes to rest").is_ok() {
        assert_eq!(store.durable(), number);
        let again = recovery::open(Arc::new(disk.copy()), &router, GEOMETRY).expect("a second recovery");
        assert_eq!(again.writer.journal().queues(), store.queues());
        assert_eq!(again.writer.journal().records(""), store.records(""));
        if let Ok(messages) = disk.messages(&router) {
            assert!(messages.contains(&message), "a confirmed message is lost");
        }
    }
    true
}

/// The copy is undamaged, and a router finds in it what the examination has called whole.
fn check_salvage(examination: &Examination) {
    let copy = SimDisk::default();
    examination.copy_to(Arc::new(copy.clone()), GEOMETRY).expect("what was examined can be salvaged");
    let again = Examination::of_disk(Arc::new(copy.clone())).expect("a salvage can be examined");
    assert!(again.damage.is_empty() && again.is_whole(), "a salvage is damaged: {:?}", again.damage);
    assert_eq!((&again.records, again.position()), (&examination.records, examination.position()));

    let router = ROUTER.parse().expect("a valid name");
    let messages = copy.messages(&router).expect("a router starts from a salvage");
    let whole = examination.queues.values();
    let whole =
        whole.fold((0, 0), |(messages, bytes), queue| (messages + queue.messages, bytes + queue.bytes));
    assert_eq!((messages.len() as u64, messages.iter().map(Message::size).sum()), whole);
}
