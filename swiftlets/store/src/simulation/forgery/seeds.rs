//! Scripts for journals that a router could have written, and the same with each kind of harm.

use prost::Message;

use super::script::{Harm, Kind, Script, Step, Write};
use crate::records::{
    Checkpoint, Enqueue, Entry, Extent, Group, Keyed, Operation, OperationKind, PageEntries, Remove,
    SavedPage, SetDeliveryCount, Usage,
};

/// Queue 1 at priority 4, and queue 2 at priority 0 with its transient shelf.
const SHELVES: [u64; 3] = [41, 65, 64];

pub fn seeds() -> Vec<Vec<u8>> {
    let harm = |frame, offset, kind| vec![Harm { frame, offset, kind: Some(kind) }];
    let script = |filler, writes, harms| {
        let steps = history(filler).into_iter().take(writes).map(|write| Step { write: Some(write) });
        Script { steps: steps.collect(), harms }.encode_to_vec()
    };
    let mut seeds = Vec::new();
    for filler in [0, 15_000] {
        // A router may stop after any write.
        seeds.extend((1..=history(filler).len()).step_by(2).map(|writes| script(filler, writes, Vec::new())));
        for harms in [
            Vec::new(),
            harm(1, 40, Kind::Flip(1)),
            harm(2, 40, Kind::Flip(1)),
            harm(3, 5, Kind::Flip(1)),
            harm(3, 20, Kind::Forge(1)),
            harm(4, 50, Kind::Truncate(true)),
            harm(0, 0, Kind::Remove(true)),
        ] {
            seeds.push(script(filler, usize::MAX, harms));
        }
    }
    seeds
}

fn blob(number: u32) -> Vec<Extent> {
    vec![Extent { offset: number, ..Extent::default() }]
}

fn entry(number: u64, body: u32) -> Entry {
    Entry { number, body: blob(body), persistent: true, priority: 4, expires_at: Some(9), ..Entry::default() }
}

fn group(position: u64, kinds: Vec<OperationKind>) -> Write {
    let operations = kinds.into_iter().map(|kind| Operation { kind: Some(kind) }).collect();
    Write::Group(Group { position, operations })
}

/// Enough `filler` takes the log into a second segment.
fn history(filler: u32) -> Vec<Write> {
    let enqueue = |number, body, shelves: &[u64]| {
        OperationKind::Enqueue(Enqueue { entry: entry(number, body), shelves: shelves.into() })
    };
    let shelf = SHELVES[0];
    // The second body, which is 30 times its number.
    let run = Entry { followers: vec![u64::from(crc32fast::hash(&[1; 30])) << 32 | 30], ..entry(1, 0) };
    let record = Keyed { key: "a/b".into(), value: "c".into() };
    let page = SavedPage {
        shelf,
        first: 1,
        last: 2,
        messages: 2,
        entries: blob(2),
        bodies: vec![Usage { segment: 1, bytes: 50 }],
        earliest_expiry: Some(9),
        enqueued_at: 5,
    };
    vec![
        Write::Checkpoint(Checkpoint::default()),
        Write::Body(20),
        Write::Body(30),
        group(2, vec![OperationKind::Enqueue(Enqueue { entry: run.clone(), shelves: vec![shelf] })]),
        Write::Sync(false),
        Write::Page(PageEntries { entries: vec![run] }),
        Write::Checkpoint(Checkpoint { position: 2, pages: vec![page], records: vec![record.clone()] }),
        Write::Sync(false),
        Write::Body(2100),
        group(4, vec![enqueue(3, 3, &SHELVES), OperationKind::Remove(Remove { shelf, numbers: vec![1] })]),
        Write::Body(filler),
        Write::Sync(false),
        group(
            8,
            vec![
                OperationKind::SetDeliveryCount(SetDeliveryCount { shelf, number: 2, count: 1, failures: 1 }),
                OperationKind::Clear(3),
                OperationKind::Delete("a/b".into()),
                OperationKind::Put(record),
            ],
        ),
        Write::Sync(true),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulation::forgery::check;

    /// Whether a router starts from the history, once its second checkpoint and last commits are changed.
    fn recovers(change: fn(&mut Checkpoint, &mut Vec<Group>)) -> bool {
        let mut writes = history(0);
        let [.., Write::Checkpoint(checkpoint), _, _, Write::Group(one), _, _, Write::Group(other), _] =
            &mut writes[..]
        else {
            panic!("the history has changed")
        };
        let mut groups = vec![one.clone(), other.clone()];
        change(checkpoint, &mut groups);
        [*one, *other] = groups.try_into().unwrap();
        let steps = writes.into_iter().map(|write| Step { write: Some(write) }).collect();
        check(&Script { steps, harms: Vec::new() }.encode_to_vec())
    }

    #[test]
    fn nonsense_with_the_right_checksum_is_damage() {
        assert!(recovers(|_, _| {}));
        assert!(!recovers(|checkpoint, _| checkpoint.position = u64::MAX));
        assert!(!recovers(|checkpoint, _| checkpoint.pages[0].first = 3));
        assert!(!recovers(|checkpoint, _| checkpoint.pages[0].messages = 1));
        assert!(!recovers(|checkpoint, _| checkpoint.pages[0].entries.clear()));
        assert!(!recovers(|checkpoint, _| checkpoint.pages[0].bodies[0].bytes = u64::MAX));
        assert!(!recovers(|checkpoint, _| {
            checkpoint.pages[0].entries = vec![Extent { segment: 1, offset: 1, length: u32::MAX, crc: 0 }];
        }));
        assert!(!recovers(|_, groups| groups.reverse()));
        assert!(recovers(|_, groups| groups[1].position = crate::plausible::MAX_NUMBER - 1));
        assert!(!recovers(|_, groups| groups[1].operations[0].kind = Some(OperationKind::Clear(u64::MAX))));
    }
}
