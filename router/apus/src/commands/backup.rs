//! `apus backup`: a copy of a running router's data directory, as of one instant.

use std::path::PathBuf;

use apus_swiftlet_store::offline::{Examination, NewDataDir};

use super::connect::Manage;
use super::signals::StopSignals;
use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// A new directory. It appears once the backup is complete and checked, and is a `data-dir` as it is
    directory: PathBuf,
    #[command(flatten)]
    connect: Manage,
}

pub async fn execute(arguments: Arguments) -> Outcome {
    let mut stop = StopSignals::catch()?;
    let mut target = NewDataDir::begin(&arguments.directory)?;
    let check = async {
        let mut backup = arguments.connect.client()?.backup().await?;
        while let Some(piece) = backup.next_piece().await? {
            target.append(&piece.file, &piece.bytes)?;
        }
        let copy = target.unfinished().to_owned();
        tokio::task::spawn_blocking(move || Examination::of(&copy)).await?
    };
    let found = tokio::select! {
        found = check => found.map_err(|error| format!("no backup was made: {error}"))?,
        () = stop.next() => return Err("no backup was made: it was interrupted".into()),
    };
    if !found.is_whole() {
        let kept = target.add_suffix(".damaged");
        target.finish()?;
        let kept = kept.display();
        return Err(format!(
            "the router's journal is damaged, and so is its copy; see `apus store verify {kept}`"
        )
        .into());
    }
    target.finish()?;
    let messages: u64 = found.queues.values().map(|queue| queue.messages).sum();
    let (router, directory) = (&found.router, arguments.directory.display());
    output::note(format!("backed up router {router} to {directory}: {messages} messages"));
    if !found.damage.is_empty() {
        output::note(format!(
            "warning: its journal has damage, though none is lost; see `apus store verify {directory}`"
        ));
    }
    Ok(())
}
