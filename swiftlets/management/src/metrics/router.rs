//! The process, its disk, its clients and its directories.

use std::fs;

use apus_kernel::facts::{JournalOpened, Trouble};
use apus_kernel::services::{Access, Naming};
use apus_kernel::{Context, DropReason};

use super::family::{Family, Table, single};

/// Linux gives it in KiB.
fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

pub(super) fn process(context: &Context) -> Vec<Family> {
    let build = vec![("name", context.router().to_string()), ("version", env!("CARGO_PKG_VERSION").into())];
    let drops =
        Table::by("reason", DropReason::ALL.map(|reason| (reason.as_str(), context.drops().get(reason))));
    let troubles =
        Table::by("subject", context.bus().all::<Trouble>().into_iter().map(|it| (it.subject, ())));
    let memory = context.memory();
    vec![
        Table::merged([(build, ())], |_, _| {})
            .gauge("build_info", "The router's name and version", |()| true),
        single("start_timestamp_seconds", "When the router started", context.started_at()),
        drops.counter("dropped_messages", "Messages discarded since the start", |messages| *messages),
        troubles.gauge("trouble", "What makes /healthz fail", |()| true),
        single("memory_limit_bytes", "The setting `limits.memory`", memory.limit().0),
        single("memory_cached_bytes", "Messages that queues keep in memory", memory.cached_bytes()),
        single("memory_held_bytes", "Unfinished messages and open transactions", memory.held_bytes()),
        single("memory_resident_bytes", "The resident size of the process", resident_bytes()),
    ]
}

pub(super) fn disk(context: &Context) -> Vec<Family> {
    let Some(JournalOpened { directory, .. }) = context.bus().get(context.router().as_str()) else {
        return Vec::new();
    };
    let size = |file: fs::DirEntry| Some(file.metadata().ok()?.len());
    let journal = fs::read_dir(&directory).ok().map(|files| files.flatten().filter_map(size).sum::<u64>());
    let disk =
        rustix::fs::statvfs(&directory).ok().map(|it| (it.f_bavail * it.f_frsize, it.f_blocks * it.f_frsize));
    vec![
        single("journal_bytes", "The journal's files, with the reserve", journal),
        single("disk_available_bytes", "Free space on the journal's file system", disk.map(|disk| disk.0)),
        single("disk_size_bytes", "The size of that file system", disk.map(|disk| disk.1)),
    ]
}

/// A counter that appeared only with its first event would hide that one from `rate`.
fn counted(
    label: &'static str,
    always: &[&'static str],
    counts: impl Iterator<Item = (&'static str, u64)>,
) -> Table<u64> {
    let rows = always.iter().map(|name| (*name, 0)).chain(counts);
    Table::merged(rows.map(|(name, count)| (vec![(label, name.into())], count)), |sum, more| *sum += more)
}

pub(super) fn logins(context: &Context) -> Vec<Family> {
    let clients = context.clients().list().into_iter().map(|client| (client.protocol, 1));
    let failures = context.service::<dyn Access>().failed_logins().into_iter();
    let expiries = context.tls().certificates().into_iter();
    let expiries = expiries.map(|it| (vec![("file", it.key.into()), ("subject", it.subject)], it.expires_at));
    // A renewed authority often stands beside its predecessor, under the same subject.
    let expiries = Table::merged(expiries, |latest, other| *latest = other.max(*latest));
    vec![
        counted("protocol", &["amqp", "grpc"], clients)
            .gauge("connections", "Clients' connections", |it| *it),
        counted("listener", &["amqp", "grpc", "management"], failures).counter(
            "failed_logins",
            "Logins refused",
            |it| *it,
        ),
        expiries.gauge(
            "certificate_expiry_timestamp_seconds",
            "When a certificate of the `tls` section ends",
            |it| *it,
        ),
    ]
}

pub(super) fn replications(context: &Context) -> Vec<Family> {
    let enabled =
        context.service::<dyn Naming>().replications().into_iter().filter(|it| it.state != "disabled");
    let table = Table::by("replication", enabled.map(|it| (it.name.clone(), it)));
    vec![
        table.gauge("replication_up", "Whether JNDI names are being copied to it", |it| it.state == "up"),
        table.gauge("replication_entries", "This router's entries there", |it| it.entries),
        table.gauge("replication_clashes", "Names that could not be written", |it| it.clashes.len() as u64),
    ]
}
