//! A torn tail is cut; any other damage is named and left as it is.

use std::sync::Arc;

use apus_kernel::services::{Position, Store};

use super::{SimDisk, TINY, open, read_from};
use crate::disk::Disk;
use crate::error::JournalError;
use crate::frame::HEADER_BYTES;
use crate::scan::Scan;
use crate::segments::segment_name;
use crate::{identity, recovery};

fn confirmed() -> Vec<Vec<u8>> {
    (0..5).map(|order| format!("order {order}").into_bytes()).collect()
}

fn end_of(disk: &SimDisk, segment: u64) -> usize {
    let salt = identity::read(disk, &"hq".parse().unwrap()).unwrap().salt;
    Scan::of(&*disk.open(&segment_name(segment)).unwrap(), segment, salt).unwrap().end.offset as usize
}

fn disk_with_confirmed_orders() -> SimDisk {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    for body in confirmed() {
        running.enqueue(&[1], body);
        running.settle();
    }
    disk
}

#[test]
fn an_unsynced_tail_may_be_cut_zeroed_or_garbled_at_every_offset() {
    let disk = disk_with_confirmed_orders();
    let mut running = open(&disk).unwrap();
    let synced = end_of(&disk, 1);
    running.enqueue(&[1], vec![7; 300]);
    disk.state().fuse = Some(1);
    assert!(running.writer.round().is_err(), "the write happens and its sync does not");
    disk.state().fuse = None;
    let written = end_of(&disk, 1);
    assert!(written > synced + 300);

    let tears: [fn(&mut Vec<u8>, usize); 3] = [
        |file, offset| file.truncate(offset),
        |file, offset| file[offset..].fill(0),
        |file, offset| file[offset..].iter_mut().for_each(|byte| *byte ^= 0x55),
    ];
    for (offset, tear) in (synced..written).flat_map(|offset| tears.map(|tear| (offset, tear))) {
        let disk = disk.copy();
        tear(disk.state().file(&segment_name(1)), offset);
        disk.create(&segment_name(2)).unwrap();

        let mut running = open(&disk).unwrap();
        assert_eq!(running.bodies(1)[..5], confirmed(), "torn at {offset}");
        running.enqueue(&[2], "after the cut");
        running.settle();
        assert_eq!(open(&disk).unwrap().bodies(2), [b"after the cut"], "torn at {offset}");
    }
}

#[test]
fn a_flipped_bit_anywhere_in_what_was_synced_is_named_and_nothing_is_changed() {
    let disk = disk_with_confirmed_orders();
    let seal = end_of(&disk, 1) - HEADER_BYTES;
    for flipped in 0..seal {
        let disk = disk.copy();
        disk.state().file(&segment_name(1))[flipped] ^= 1 << (flipped % 8);
        let before = disk.state().files();

        let Err(JournalError::Damaged { path, offset, .. }) = open(&disk) else {
            panic!("missed at {flipped}")
        };
        assert_eq!(path.to_str(), Some("000000000001.log"));
        assert!((offset as usize..offset as usize + 100).contains(&flipped), "{offset} for {flipped}");
        assert_eq!(disk.state().files(), before);
    }
}

#[test]
fn a_damaged_body_behind_the_checkpoint_is_named_when_read_and_spares_its_neighbours() {
    let disk = disk_with_confirmed_orders();
    let mut running = open(&disk).unwrap();
    for _ in 0..100 {
        running.enqueue(&[2], vec![0; 900]);
        running.settle();
    }
    let offset = memchr::memmem::find(disk.state().file(&segment_name(1)), b"order 2").unwrap();
    disk.state().file(&segment_name(1))[offset] ^= 1;

    let read = open(&disk).unwrap().store.read(&read_from(1, Position(0), 1 << 20)).unwrap();
    let readable: Vec<bool> = read.iter().map(|stored| stored.message.is_ok()).collect();
    assert_eq!(readable, [true, true, false, true, true]);
    let error = read[2].message.clone().unwrap_err().0;
    assert!(error.starts_with(&format!("000000000001.log is damaged at offset {offset}")), "{error}");
}

#[test]
fn a_body_that_holds_a_copy_of_the_log_is_not_mistaken_for_frames() {
    let disk = disk_with_confirmed_orders();
    let end = end_of(&disk, 1);
    let copy = disk.state().file(&segment_name(1))[..end].to_vec();
    disk.state().file(&segment_name(1))[end + 5..][..end].copy_from_slice(&copy);
    assert_eq!(open(&disk).unwrap().bodies(1), confirmed());
}

#[test]
fn missing_files_are_reported_rather_than_replaced_by_an_empty_journal() {
    for missing in [segment_name(1), identity::FILE.into()] {
        let disk = disk_with_confirmed_orders();
        disk.remove(&missing).unwrap();
        let error = open(&disk).err().unwrap().to_string();
        assert!(error.starts_with(&missing), "{error}");
    }
}

#[test]
fn the_directory_remembers_its_router_and_its_format() {
    let disk = disk_with_confirmed_orders();
    let error = recovery::open(Arc::new(disk.clone()), &"shop".parse().unwrap(), TINY).err().unwrap();
    assert!(error.to_string().contains("belongs to router `hq`, not `shop`"), "{error}");

    disk.state().file(identity::FILE)[7] = b'9';
    assert!(matches!(open(&disk), Err(JournalError::Format { found: 9, supported: 2, .. })));
}

#[test]
fn a_journal_of_format_1_opens_and_keeps_earlier_releases_out_from_then_on() {
    let disk = disk_with_confirmed_orders();
    let identity = disk.state().file(identity::FILE).clone();
    let orders = open(&disk).unwrap().bodies(1);
    let file = disk.open(identity::FILE).unwrap();
    file.write_at(b"format 1", 0).and_then(|()| file.sync()).unwrap();

    assert!(!orders.is_empty() && open(&disk).unwrap().bodies(1) == orders);
    disk.forget_dirty_pages();
    disk.cut_power(&mut fastrand::Rng::with_seed(0));
    assert!(identity.starts_with(b"format 2\n") && *disk.state().file(identity::FILE) == identity);
}
