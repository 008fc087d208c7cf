//! Backups show one instant, and a salvage keeps all that is whole and owns up to the rest.

use std::sync::Arc;

use apus_kernel::services::{Backup, Change, QueueId, ReadError, Store};

use super::{Running, SimDisk, TINY, open};
use crate::disk::Disk;
use crate::offline::Examination;
use crate::segments::segment_name;

fn order(number: usize) -> Vec<u8> {
    format!("order {number:04} {}", ".".repeat(200)).into_bytes()
}

fn examine(disk: &SimDisk) -> Examination {
    Examination::of_disk(Arc::new(disk.clone())).unwrap()
}

fn salvaged(examination: &Examination) -> SimDisk {
    let disk = SimDisk::default();
    examination.copy_to(Arc::new(disk.clone()), TINY).unwrap();
    disk
}

/// Queue 1 holds the orders that are returned, and queue 2 shares the last of them.
fn disk_with_orders(count: usize) -> (SimDisk, Vec<Vec<u8>>) {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    running.store.commit(vec![Change::Put { key: "test/key".into(), value: "value".into() }]);
    for number in 0..count {
        running.enqueue(if number + 1 == count { &[1, 2] } else { &[1] }, order(number));
        running.settle();
    }
    (disk, (0..count).map(order).collect())
}

/// Copies a piece, and says whether there was one.
fn copy_piece(backup: &mut dyn Backup, copy: &SimDisk) -> Result<bool, ReadError> {
    let Some(piece) = backup.next_piece()? else { return Ok(false) };
    let file = copy.open(&piece.file).or_else(|_| copy.create(&piece.file)).unwrap();
    file.write_at(&piece.bytes, file.size().unwrap()).unwrap();
    Ok(true)
}

fn consume_all(running: &mut Running, queue: u64) {
    running.messages(queue).into_iter().for_each(|(number, _)| running.remove(queue, number));
    running.settle();
}

fn churn(running: &mut Running) {
    for _ in 0..40 {
        running.enqueue(&[3], vec![0; 900]);
        running.settle();
    }
    consume_all(running, 3);
}

#[test]
fn a_backup_shows_its_instant_whatever_is_consumed_and_reused_while_it_is_read() {
    let (disk, orders) = disk_with_orders(300);
    let (mut running, copy) = (open(&disk).unwrap(), SimDisk::default());
    let mut backup = running.store.backup();
    running.settle();
    consume_all(&mut running, 1);
    consume_all(&mut running, 2);
    while copy_piece(&mut *backup, &copy).unwrap() {
        churn(&mut running);
    }
    churn(&mut running);

    assert_eq!(examine(&copy).damage, []);
    let restored = open(&copy).unwrap();
    assert_eq!((restored.bodies(1), restored.bodies(3)), (orders, Vec::new()));
    assert!(!disk.state().files().contains_key(&segment_name(1)), "the backup still holds segments");
}

#[test]
fn a_backup_that_stalls_gives_way_to_a_full_disk() {
    let (disk, _) = disk_with_orders(300);
    let mut running = open(&disk).unwrap();
    let mut backup = running.store.backup();
    running.settle();
    consume_all(&mut running, 1);
    let used = disk.state().used_bytes();
    disk.state().capacity = Some(used);
    (0..10).for_each(|_| churn(&mut running));

    assert!(!running.writer.is_disk_full());
    let error = copy_piece(&mut *backup, &SimDisk::default()).unwrap_err();
    assert!(error.0.contains("disk is full"), "{error}");
}

#[test]
fn wherever_a_bit_flips_the_salvage_opens_and_every_missing_message_is_accounted_for() {
    let (disk, orders) = disk_with_orders(120);
    let mut random = fastrand::Rng::with_seed(1);
    let segments: Vec<_> = disk.list().unwrap().into_iter().filter(|name| name.ends_with(".log")).collect();
    let (mut bodies, mut commits, mut pages) = (0, 0, 0);
    for _ in 0..400 {
        let (disk, name) = (disk.copy(), random.choice(&segments).unwrap());
        let offset = random.usize(..TINY.segment_bytes as usize);
        disk.state().file(name)[offset] ^= 1 << random.u8(..8);
        let before = disk.state().files();

        let found = examine(&disk);
        let copy = salvaged(&found);
        let kept = open(&copy).unwrap().bodies(1);

        let place = format!("{name} at {offset}");
        assert!(disk.state().files() == before, "{place}");
        assert_eq!(examine(&copy).damage, [], "{place}");
        assert!(kept.is_sorted() && kept.iter().all(|body| orders.contains(body)), "{place}");
        let queue = &found.queues[&QueueId(1)];
        assert_eq!((queue.messages, queue.repeated), (kept.len() as u64, 0), "{place}");
        let unexplained = orders.len() as u64 - queue.messages - queue.lost;
        let most: u64 = found.lost_commits.iter().map(|lost| lost.most_changes.unwrap_or(1)).sum();
        assert!(unexplained <= most && queue.lost + unexplained <= 1, "{place}");
        assert!(!found.damage.is_empty() || (open(&disk).is_ok() && kept == orders), "{place}");
        bodies += queue.lost;
        commits += unexplained;
        pages += found.damage.iter().filter(|damage| damage.what.contains("index page")).count();
    }
    assert!(bodies > 0 && commits > 0 && pages > 0, "{bodies} bodies, {commits} commits, {pages} pages");
}

#[test]
fn a_damaged_body_costs_none_of_the_messages_that_share_its_frame() {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    running.settle();
    (0..3).for_each(|number| _ = running.enqueue(&[1], order(number)));
    running.settle();
    let offset = memchr::memmem::find(disk.state().file(&segment_name(1)), &order(1)).unwrap();
    disk.state().file(&segment_name(1))[offset..][..100].fill(0);

    let found = examine(&disk);
    assert_eq!((found.queues[&QueueId(1)].lost, &found.lost_commits[..]), (1, &[][..]));
    assert_eq!(open(&salvaged(&found)).unwrap().bodies(1), [order(0), order(2)]);
}

#[test]
fn whichever_segment_is_missing_it_is_named_and_the_others_are_salvaged() {
    let (disk, orders) = disk_with_orders(200);
    for name in disk.list().unwrap().into_iter().filter(|name| name.ends_with(".log")) {
        let disk = disk.copy();
        let file = disk.state().file(&name).clone();
        let survivors = orders.iter().filter(|order| memchr::memmem::find(&file, order).is_none()).count();
        disk.remove(&name).unwrap();

        let found = examine(&disk);
        assert!(found.damage.iter().any(|damage| damage.file == name) && !found.is_whole(), "{name}");
        let running = open(&salvaged(&found)).unwrap();
        // One commit may lie across the boundary.
        assert!((survivors - 1..=survivors).contains(&running.bodies(1).len()), "{name}");
    }
}

#[test]
fn a_torn_tail_is_no_damage_and_a_sound_journal_is_salvaged_as_it_is() {
    let (disk, orders) = disk_with_orders(200);
    let mut running = open(&disk).unwrap();
    running.settle();
    running.enqueue(&[4], "unconfirmed");
    disk.state().fuse = Some(1);
    assert!(running.writer.round().is_err());
    disk.state().fuse = None;
    for (name, file) in disk.copy().state().files() {
        if let Some(offset) = memchr::memmem::find(&file, b"unconfirmed") {
            disk.state().file(&name)[offset] = 0;
        }
    }

    let found = examine(&disk);
    assert!(found.damage.is_empty() && found.is_whole());
    let copy = open(&salvaged(&found)).unwrap();
    assert_eq!((copy.bodies(1), copy.bodies(2)), (orders, vec![order(199)]));
    assert_eq!(copy.messages(1), running.messages(1));
    assert_eq!(copy.store.records("test/"), [("key".into(), "value".into())]);
}
