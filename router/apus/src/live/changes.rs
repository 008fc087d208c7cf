//! Creating an object, and reloading the file.

use std::future::poll_fn;
use std::sync::Arc;

use apus_kernel::Context;
use apus_kernel::services::{AdminError, Code, KeyChange, Origin, Queues, Refusal, Store};
use apus_message::Address;
use serde_json::Value;

use super::consequences::Outlook;
use super::state::{self, State, Stored};
use super::{Answer, Live};
use crate::Config;
use crate::config::Entry;

/// Each change goes through all of them.
const MAX_OBJECTS: usize = 10_000;

impl Live {
    pub async fn create_object(&self, entry: Entry, settings: Value) -> Answer<()> {
        let (state, store) = (self.state(), self.context.service::<dyn Store>());
        let (record, created) =
            (state::record(&entry.id, Some(&settings)), format!("{}: {}", entry.id, entry.shown));
        let targets = bridge_targets(&entry);
        let next = self.blocking(move || with_object(&state, entry, settings)).await?;
        // A bridge without its target would refuse every send to its source.
        for target in targets {
            self.context.service::<dyn Queues>().meaning(&target, Origin::Local)?;
        }
        poll_fn(|cx| store.poll_admit(cx)).await.map_err(Refusal::Store)?;
        store.synced(store.commit(vec![record])).await?;
        self.apply(next).await;
        tracing::info!("created {created:.1000}");
        Ok(())
    }

    pub async fn reload_file(&self, dry_run: bool) -> Answer<Vec<KeyChange>> {
        let (state, context) = (self.state(), self.context.clone());
        let planned =
            self.blocking(move || with_file_reread(&state, &context).map_err(AdminError::precondition)).await;
        let (next, changes) = planned.map_err(|error| {
            if dry_run {
                return AdminError::new(error.code, format!("a reload would be refused: {error}"));
            }
            let error = AdminError::new(
                error.code,
                format!("the reload is refused, and nothing has changed: {error}"),
            );
            tracing::error!("{error}");
            error
        })?;
        if !dry_run {
            self.apply(next).await;
            tracing::info!("reloaded the configuration");
        }
        Ok(changes)
    }
}

fn bridge_targets(entry: &Entry) -> Vec<Address> {
    let targets = entry.shown["targets"].as_array().into_iter().flatten();
    targets.filter_map(|target| target["to"].as_str()?.parse().ok()).collect()
}

fn with_object(state: &State, entry: Entry, settings: Value) -> Answer<State> {
    let id = entry.id.clone();
    let exists = |owner: &str| {
        Err(AdminError::new(Code::AlreadyExists, format!("{id} exists, and belongs to {owner}")))
    };
    if state.file.object_ids().contains(&id) {
        return exists("the configuration file; change it there, and run `apus reload`");
    }
    if state.stored.contains_key(&id) {
        return exists("the API; see `apus show objects`, and delete it first");
    }
    if state.stored.len() >= MAX_OBJECTS {
        let problem = format!(
            "the API has reached its limit of {MAX_OBJECTS} objects; use the file, or a wildcard entry"
        );
        return Err(AdminError::new(Code::ResourceExhausted, problem));
    }
    let next = state.with(id.clone(), Stored { settings, entry: Ok(entry) });
    match (next.merged.set_aside.get(&id), state.casualty(&next)) {
        (Some(problem), _) => Err(AdminError::invalid(problem)),
        (_, Some((other, problem))) => {
            Err(AdminError::invalid(format!("it does not go with {other}: {problem}")))
        }
        _ => Ok(next),
    }
}

fn with_file_reread(state: &State, context: &Context) -> Result<(State, Vec<KeyChange>), String> {
    let path = state.file.path().ok_or("the router was started without `--config`")?;
    let file = Config::load(path).map_err(|error| error.to_string())?;
    let fixed = state.file.needs_restart_for(&file);
    if !fixed.is_empty() {
        return Err(format!("only a restart can change `{}`", fixed.join("`, `")));
    }
    let next = state.with_file(Arc::new(file));
    match state.casualty(&next) {
        Some((id, _)) if next.file.object_ids().contains(id) => Err(format!(
            "{id} belongs to the API; take it out of the file, or delete it with `apus delete`, or restart the router, \
             which lets the file's entry win"
        )),
        Some((id, problem)) => {
            Err(format!("the file does not go with {id}, which belongs to the API: {problem}"))
        }
        None => {
            let outlook = Outlook::new(context, &next.merged.config);
            outlook.check_outboxes(&state.merged.config)?;
            let changes = outlook.changes_from(&state.merged.config);
            Ok((next, changes))
        }
    }
}
