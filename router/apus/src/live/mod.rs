//! The configuration of a running router: its file, with the objects that the admin API has stored in the journal.
//!
//! The file is valid by itself. No change is made that would put an object out of effect. Only a start can
//! do that, since it must not fail for an object; the object is then kept, logged and listed with its problem.

mod changes;
mod consequences;
mod deleting;
mod request;
mod state;

use std::sync::{Arc, Weak};

use apus_kernel::services::{
    AdminError, Code, Configuration, KeyChange, ObjectStatus, Principal, Right, Store,
};
use apus_kernel::{BoxError, Context, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::state::State;
use crate::{Config, ObjectKind};

type Answer<T> = Result<T, AdminError>;

/// It starts right after the store, so that all other swiftlets have the objects from their own start on.
#[derive(Default)]
pub struct ConfigurationSwiftlet {
    live: Option<Arc<Live>>,
}

struct Live {
    this: Weak<Self>,
    context: Context,
    state: Mutex<Arc<State>>,
    /// One change at a time.
    turn: tokio::sync::Mutex<()>,
}

#[async_trait]
impl Swiftlet for ConfigurationSwiftlet {
    fn name(&self) -> &'static str {
        "configuration"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Configuration>()]
    }

    /// Its calls use the services of later swiftlets too, but none comes before the ports are open.
    fn needs(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Store>()]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let file = settings.section::<Option<Arc<Config>>>().ok_or("the settings come from no `Config`")?;
        let state = State::recover(file, &*context.service::<dyn Store>());
        state.log_problems(None);
        let (context, state) = (context.clone(), Mutex::new(Arc::new(state)));
        let live =
            Arc::new_cyclic(|this| Live { this: this.clone(), context, state, turn: Default::default() });
        live.context.provide::<dyn Configuration>(live.clone());
        self.live = Some(live);
        Ok(())
    }

    fn amended_settings(&self) -> Option<Settings> {
        self.live.as_ref()?.state().amended_settings()
    }

    /// A program that embeds the router may bring a new configuration itself.
    fn reload(&mut self, _: &Context, settings: &Settings) {
        let Some((live, file)) = self.live.as_ref().zip(settings.section::<Option<Arc<Config>>>()) else {
            return;
        };
        let state = live.state();
        if !Arc::ptr_eq(&file, &state.file) {
            let next = state.with_file(file);
            next.log_problems(Some(&state));
            *live.state.lock() = Arc::new(next);
        }
    }
}

impl Live {
    fn state(&self) -> Arc<State> {
        self.state.lock().clone()
    }

    /// In a task of its own, so that a caller that leaves cannot stop it half way.
    async fn carry_out<T, F>(&self, change: impl FnOnce(Arc<Self>) -> F) -> Answer<T>
    where
        T: Send + 'static,
        F: Future<Output = Answer<T>> + Send + 'static,
    {
        let (live, (done, outcome)) = (self.this.upgrade().expect("it is being called"), oneshot::channel());
        let change = change(live.clone());
        self.context.spawn(async move {
            let _turn = live.turn.lock().await;
            drop(done.send(change.await));
        });
        outcome.await.unwrap_or_else(|_| Err(AdminError::stopping()))
    }

    /// For reading files, hashing, and going through a large configuration.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let panicked = || Err(AdminError::new(Code::Internal, "the change has failed; see the router's log"));
        self.context.blocking(work).await.unwrap_or_else(panicked)
    }

    async fn apply(&self, next: State) {
        let (context, settings) = (self.context.clone(), next.file.shared_settings());
        *self.state.lock() = Arc::new(next);
        if self.context.blocking(move || context.reload(&settings)).await.is_none() {
            self.context.fail("a swiftlet has panicked half way through a reload".into());
        }
    }
}

/// Whoever makes users or groups can give them any right, and with it use this router's rights on all others.
fn check_kind(asker: &Principal, kind: &str) -> Answer<()> {
    if ObjectKind::named(kind).is_ok_and(ObjectKind::confers_rights) {
        asker.check_every_router(Right::Administer)?;
    }
    Ok(())
}

#[async_trait]
impl Configuration for Live {
    fn objects(&self, asker: &Principal) -> Vec<ObjectStatus> {
        let (mut objects, administers) =
            (self.state().objects(), asker.check_everything(Right::Administer).is_ok());
        objects.retain(|object| {
            administers || ObjectKind::named(&object.kind).is_ok_and(|kind| !kind.confers_rights())
        });
        objects
    }

    async fn create(&self, asker: &Principal, kind: &str, name: &str, settings: &str) -> Answer<()> {
        check_kind(asker, kind)?;
        let (asker, [kind, name, settings]) = (asker.clone(), [kind, name, settings].map(String::from));
        let create = |live: Arc<Self>| async move {
            let (entry, settings) =
                live.blocking(move || request::read(&asker, &kind, &name, &settings)).await?;
            live.create_object(entry, settings).await
        };
        self.carry_out(create).await
    }

    async fn delete(&self, asker: &Principal, kind: &str, name: &str, force: bool) -> Answer<u64> {
        check_kind(asker, kind)?;
        let id = request::id(kind, name);
        self.carry_out(|live| async move { live.delete_object(id, force).await }).await
    }

    async fn reload(&self, dry_run: bool) -> Answer<Vec<KeyChange>> {
        self.carry_out(|live| async move { live.reload_file(dry_run).await }).await
    }
}
