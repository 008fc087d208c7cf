//! Switches trace spaces on and off, as the configuration and operators' commands say.
//!
//! For each space, the later word counts. A reload speaks only for the spaces whose keys it changes, so
//! adding a queue does not end a trace that someone is watching.

mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::services::{InvalidFilter, TraceStatus, Traces};
use apus_kernel::{BoxError, Context, NameFilter, ServiceId, Settings, Space, Swiftlet};
use async_trait::async_trait;
use parking_lot::Mutex;

pub use crate::settings::TraceSettings;
use apus_kernel::Glob;

#[derive(Default)]
pub struct TraceSwiftlet {
    switches: Option<Arc<Switches>>,
    configured: TraceSettings,
}

#[async_trait]
impl Swiftlet for TraceSwiftlet {
    fn name(&self) -> &'static str {
        "trace"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Traces>()]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let untouched = Space::ALL.map(|space| (space, TraceStatus { space, filter: None, set_by: None }));
        let switches = Arc::new(Switches { context: context.clone(), status: Mutex::new(untouched.into()) });
        context.provide::<dyn Traces>(switches.clone());
        self.switches = Some(switches);
        self.reload(context, settings);
        Ok(())
    }

    fn reload(&mut self, _: &Context, settings: &Settings) {
        let Some(switches) = &self.switches else { return };
        let previous = std::mem::replace(&mut self.configured, settings.section());
        for space in Space::ALL {
            let filter = self.configured.filter(space);
            if filter != previous.filter(space) {
                switches.set(space, filter.cloned(), filter.map(|_| "configuration"));
            }
        }
    }
}

struct Switches {
    context: Context,
    status: Mutex<BTreeMap<Space, TraceStatus>>,
}

impl Switches {
    fn set(&self, space: Space, glob: Option<Glob>, set_by: Option<&'static str>) {
        let filter = glob.as_ref().map(|glob| glob.as_str().to_owned());
        // Held throughout, so that the tracer, the log and the status agree on which of two came last.
        let mut status = self.status.lock();
        let shows = glob.map(|glob| Box::new(move |name: &str| glob.matches(name)) as NameFilter);
        self.context.tracer().switch(space, shows);
        let state = filter.as_ref().map_or("off".into(), |filter| format!("on for {filter:?}"));
        tracing::info!(target: "apus_trace", "the trace space {} is {state}", space.as_str());
        status.insert(space, TraceStatus { space, filter, set_by });
    }
}

impl Traces for Switches {
    fn switch(&self, space: Space, filter: Option<String>) -> Result<(), InvalidFilter> {
        self.set(space, filter.map(Glob::new).transpose()?, Some("command"));
        Ok(())
    }

    fn status(&self) -> Vec<TraceStatus> {
        self.status.lock().values().cloned().collect()
    }
}
