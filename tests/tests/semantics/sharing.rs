//! How much one sender may put into a sync. The simulated journal is a task, so it stands still while a test runs.

use std::collections::VecDeque;
use std::path::Path;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use apus_kernel::services::{ConsumerOptions, Origin, Queues, WhenFull};
use apus_kernel::{Kernel, Swiftlet};
use apus_message::Envelope;
use apus_swiftlet_auth::AuthSwiftlet;
use apus_swiftlet_queues::QueuesSwiftlet;
use apus_swiftlet_store::simulation::{SimDisk, SimulatedStore};

use crate::router::{address, content};

const OFFERED: usize = 100;

/// How many messages a first and a second sender get in before the journal runs.
async fn taken(envelope: Envelope, has_consumer: bool) -> [usize; 2] {
    let swiftlets: Vec<Box<dyn Swiftlet>> = vec![
        Box::new(SimulatedStore { disk: SimDisk::default(), sync_time: || Duration::ZERO }),
        Box::new(QueuesSwiftlet::default()),
        Box::new(AuthSwiftlet::default()),
    ];
    let config =
        apus::Config::from_text("router: hq\ndata-dir: data\nqueues: { orders: {} }", Path::new("."));
    let kernel = Kernel::start(swiftlets, &config.unwrap().settings()).await.unwrap();
    let (queues, orders) = (kernel.context().service::<dyn Queues>(), address("orders"));
    let _consumer = has_consumer.then(|| queues.consumer(&orders, &ConsumerOptions::default()).unwrap());
    let message = content(&"x".repeat(1024)).into_message(envelope);
    [(); 2].map(|()| {
        let mut sender = queues.sender(&orders, Origin::Local, WhenFull::Wait).unwrap();
        let (mut batch, cx) =
            (VecDeque::from(vec![message.clone(); OFFERED]), &mut Context::from_waker(Waker::noop()));
        while !batch.is_empty() && matches!(sender.poll_send(cx, &mut batch), Poll::Ready(Ok(_))) {}
        OFFERED - batch.len()
    })
}

/// A share is 8 KiB there.
#[tokio::test]
async fn a_flood_leaves_room_for_another_sender_whether_it_is_persistent_or_spilled() {
    assert_eq!(taken(Envelope::persistent(), false).await, [8, 8]);
    assert_eq!(taken(Envelope::non_persistent(), false).await, [8, 8]);
}

#[tokio::test]
async fn what_stays_in_memory_takes_no_share() {
    assert_eq!(taken(Envelope::non_persistent(), true).await, [OFFERED; 2]);
}
