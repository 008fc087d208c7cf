//! What queues and topics mean, tested through the kernel's services of routers in this process.

mod bridges;
mod bursts;
mod dead_letters;
mod duplicates;
mod names;
mod parsers;
mod queues;
mod relocation;
mod remote_consumers;
mod rights;
mod router;
mod sharing;
mod slow_subscribers;
mod subscriptions;
mod transactions;
