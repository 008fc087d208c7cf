//! `apus store`: the tools for a data directory that no router is using. None of them changes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use apus_swiftlet_queues::offline as queues;
use apus_swiftlet_routing::offline as routing;
use apus_swiftlet_store::offline::{Examination, LostCommits, NewDataDir};
use serde::Serialize;
use serde_json::json;

use super::report::Report;
use super::{Outcome, output};

/// A bad disk can have a great many. `--json` lists all.
const SHOWN_PLACES: usize = 50;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check every checksum, and say what any damage has cost. The status is 1 if there is damage
    Verify(Source),
    /// List the queues, subscriptions, lanes and records that it holds
    Inspect(Source),
    /// Copy all that is whole into a new data directory, and say what is lost
    Salvage {
        #[command(flatten)]
        source: Source,
        /// A new directory
        to: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Source {
    /// A stopped router's `data-dir`, or a backup
    data_dir: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Queue {
    kind: &'static str,
    name: String,
    messages: u64,
    bytes: u64,
    lost: u64,
    repeated: u64,
}

pub fn execute(command: Command) -> Outcome {
    match command {
        Command::Verify(Source { data_dir, json }) => {
            let found = Examination::of(&data_dir)?;
            print_findings(&found, json)?;
            match found.damage.is_empty() {
                true => Ok(()),
                false => Err(format!(
                    "{} is damaged; `apus store salvage` copies what is whole",
                    data_dir.display()
                )
                .into()),
            }
        }
        Command::Inspect(Source { data_dir, json }) => print_contents(&Examination::of(&data_dir)?, json),
        Command::Salvage { source: Source { data_dir, json }, to } => {
            let mut found = Examination::of(&data_dir)?;
            if std::path::absolute(&to)?.starts_with(std::path::absolute(&data_dir)?) {
                return Err(format!("{} is inside the damaged directory; name another", to.display()).into());
            }
            let target = NewDataDir::begin(&to)?;
            mend(&mut found)?;
            found.salvage(target)?;
            print_findings(&found, json)?;
            output::note(format!("set `data-dir` of router {} to {}", found.router, to.display()));
            Ok(())
        }
    }
}

fn mend(found: &mut Examination) -> Outcome {
    if !found.is_whole() {
        routing::mend(&mut found.records);
        found.queues.retain(|&id, _| !routing::is_parked(id));
    }
    if found.lost_commits.is_empty() {
        return Ok(());
    }
    let holding = found.queues.iter().filter(|(_, queue)| queue.messages > 0).map(|(&id, _)| id).collect();
    let position = found.position();
    queues::mend(&mut found.records, &holding, position)
}

fn list(found: &Examination) -> Outcome<Vec<Queue>> {
    let mut names = queues::describe(&found.records)?;
    for &id in found.queues.keys() {
        names
            .entry(id)
            .or_insert((if routing::is_parked(id) { "parked" } else { "unknown" }, id.0.to_string()));
    }
    let mut list = Vec::from_iter(names.into_iter().map(|(id, (kind, name))| {
        let held = found.queues.get(&id).cloned().unwrap_or_default();
        Queue {
            kind,
            name,
            messages: held.messages,
            bytes: held.bytes,
            lost: held.lost,
            repeated: held.repeated,
        }
    }));
    list.sort_by(|one, other| (one.kind, &one.name).cmp(&(other.kind, &other.name)));
    Ok(list)
}

fn summary(found: &Examination) -> String {
    let messages: u64 = found.queues.values().map(|queue| queue.messages).sum();
    let Examination { router, format, segments, .. } = found;
    output::printable(&format!(
        "router {router}, format {format}: {messages} whole messages in {segments} segments"
    ))
}

fn print_contents(found: &Examination, json: bool) -> Outcome {
    // Keys begin with a swiftlet and a kind. What follows, and the values, may be private.
    let mut records = BTreeMap::<String, u64>::new();
    for key in found.records.keys() {
        *records.entry(Vec::from_iter(key.split('/').take(2)).join("/")).or_default() += 1;
    }
    if !found.damage.is_empty() {
        output::note("warning: it is damaged, and this is only what is whole; see `apus store verify`");
    }
    let queues = list(found)?;
    if json {
        let Examination { router, format, segments, .. } = found;
        return output::result(
            json!({ "router": router, "format": format, "segments": segments, "queues": queues, "records": records }),
        );
    }
    output::result(format_args!("{}\n", summary(found)))?;
    let row =
        |queue: Queue| [queue.kind.into(), queue.name.into(), queue.messages.into(), queue.bytes.into()];
    Report::new(["kind", "name", "messages", "bytes"], queues, row).print(false)?;
    output::result("")?;
    Report::new(["records", "count"], Vec::from_iter(records), |(kind, count)| [kind.into(), count.into()])
        .print(false)
}

fn print_findings(found: &Examination, json: bool) -> Outcome {
    let Examination { router, damage, lost_commits, .. } = found;
    let queues = list(found)?;
    if json {
        return output::result(
            json!({ "router": router, "damage": damage, "lost_commits": lost_commits, "queues": queues }),
        );
    }
    let mut lines = vec![summary(found)];
    let places = damage.iter().map(|at| format!("{} at offset {}: {}", at.file, at.offset, at.what));
    lines.extend(places.take(SHOWN_PLACES));
    if damage.len() > SHOWN_PLACES {
        lines.push(format!("and {} more places, which `--json` lists", damage.len() - SHOWN_PLACES));
    }
    for Queue { kind, name, messages, lost, repeated, .. } in &queues {
        lines.extend(
            (*lost > 0).then(|| format!("lost: {lost} of {} messages of {kind} `{name}`", lost + messages)),
        );
        lines.extend(
            (*repeated > 0)
                .then(|| format!("repeated: {repeated} consumed messages are back in {kind} `{name}`")),
        );
    }
    for LostCommits { file, offset, after, most_changes } in lost_commits {
        let changes = most_changes.map_or("all changes".into(), |most| format!("up to {most} changes"));
        lines.push(format!(
            "lost: {changes} after number {after}, in {file} from offset {offset}. Messages that they sent are \
             missing, those that they acknowledged come again, and what they defined is undone"
        ));
    }
    if found.is_whole() {
        lines.push(if damage.is_empty() { "no damage" } else { "nothing is lost" }.into());
    }
    lines.iter().try_for_each(|line| output::result(output::printable(line)))
}
