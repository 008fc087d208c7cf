//! Keeps what leaves this router up to date: the aliases that it shares, and the objects that it
//! replicates. Bound temporary destinations are not replicated, since entries outlive the router.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::facts::{ConnectionFactoryDeclared, QueueDeclared, RouteUp, TopicDeclared};
use apus_kernel::services::{Change, Origin, Registration, Store};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use crate::directory::Directory;
use crate::names::{UNRESOLVED, source};
use crate::protocol::{Answer, Binding, BindingType, decode_names, encode_names, status};
use crate::replication::Objects;
use crate::shared;

/// Many changes in a row cost one rebuild each this often.
const REBUILD_PAUSE: Duration = Duration::from_millis(50);
/// Nothing tells us when a name appears on another router, so aliases for such names are asked again.
const REFRESH_INTERVAL: Duration = Duration::from_secs(60);

/// What those aliases last meant, so that a restart while their routers are away leaves their entries.
const LOOKED_UP: &str = "jndi/looked-up";

type Meanings = BTreeMap<String, Registration>;

pub(crate) struct Catalog {
    pub directory: Arc<Directory>,
    pub objects: watch::Sender<Objects>,
    pub reconfigured: Arc<Notify>,
}

impl Catalog {
    pub async fn maintain(self) {
        let bus = self.directory.context.bus();
        let (mut queues, mut topics) = (bus.watch::<QueueDeclared>(), bus.watch::<TopicDeclared>());
        let (mut factories, mut routes) = (bus.watch::<ConnectionFactoryDeclared>(), bus.watch::<RouteUp>());
        let store = self.directory.context.service::<dyn Store>();
        let mut looked_up =
            store.records(LOOKED_UP).pop().and_then(|(_, names)| decode_names(names)).unwrap_or_default();
        // Lookups run beside this loop, so that a frozen router holds up nothing but their result.
        let (mut lookups, mut lookups_due) = (JoinSet::new(), true);
        loop {
            self.share();
            let mut unresolved = Vec::new();
            if self.objects.receiver_count() > 0 {
                unresolved = self.publish(&looked_up);
            } else {
                // A replication that is enabled later must not start from an old catalog.
                self.objects.send_replace(None);
            }
            let has_unresolved = !unresolved.is_empty();
            if has_unresolved && lookups.is_empty() && std::mem::take(&mut lookups_due) {
                lookups.spawn(Self::look_up(self.directory.clone(), unresolved, looked_up.clone()));
            }
            tokio::time::sleep(REBUILD_PAUSE).await;
            tokio::select! {
                Some(Ok(meanings)) = lookups.join_next() => {
                    if std::mem::replace(&mut looked_up, meanings) != looked_up {
                        let value = encode_names(looked_up.values().cloned().collect());
                        store.commit(vec![Change::Put { key: LOOKED_UP.into(), value }]);
                    }
                    continue;
                }
                () = self.reconfigured.notified() => {}
                () = queues.changed() => {}
                () = topics.changed() => {}
                () = factories.changed() => {}
                () = routes.changed() => {}
                () = tokio::time::sleep(REFRESH_INTERVAL), if has_unresolved => {}
            }
            lookups_due = true;
        }
    }

    fn share(&self) {
        let names = &self.directory.names;
        let shares_any = names.settings.read().aliases.values().any(|alias| alias.shared);
        let mut aliases = if shares_any { names.registrations(Origin::Routed) } else { Vec::new() };
        aliases.retain(|alias| alias.source == source::SHARED_ALIAS);
        self.directory.context.bus().publish(shared::notice(aliases));
    }

    /// Returns the aliases that only other routers can resolve.
    fn publish(&self, looked_up: &Meanings) -> Vec<String> {
        let (mut objects, mut unresolved) = (BTreeMap::new(), Vec::new());
        for mut registration in self.directory.names.registrations(Origin::Local) {
            if registration.kind == UNRESOLVED {
                unresolved.push(registration.name.clone());
                registration = looked_up.get(&registration.name).cloned().unwrap_or(registration);
            }
            let Registration { name, router, kind, address, source } = registration;
            let Some(kind) = BindingType::parse(&kind) else { continue };
            let qualified =
                (source == source::OWN && kind != BindingType::Topic).then(|| format!("{name}@{router}"));
            let binding = Binding { kind, address, router };
            if source != source::BINDING {
                objects.extend(qualified.into_iter().chain([name]).map(|name| (name, binding.clone())));
            }
        }
        let objects = Some(Arc::new(objects));
        self.objects.send_if_modified(|current| std::mem::replace(current, objects.clone()) != objects);
        unresolved
    }

    /// An alias keeps its last meaning unless every known router has said no.
    async fn look_up(directory: Arc<Directory>, aliases: Vec<String>, mut before: Meanings) -> Meanings {
        let mut lookups = JoinSet::new();
        for alias in aliases.iter().filter_map(|alias| alias.parse().ok()) {
            let directory = directory.clone();
            lookups.spawn(async move { (directory.look_up(&alias, directory.deadline()).await, alias.name) });
        }
        let answers = lookups.join_all().await;
        let all_were_asked = directory.away().is_empty();
        let meaning = |(answer, alias): (Answer, String)| match answer {
            Answer::Found(Binding { kind, address, router }) => {
                let (name, kind, source) = (alias.clone(), kind.as_str().into(), source::ALIAS.into());
                Some((alias, Registration { name, router, kind, address, source }))
            }
            Answer::Failed(status::NOT_FOUND, _) if all_were_asked => None,
            _ => before.remove_entry(&alias),
        };
        answers.into_iter().filter_map(meaning).collect()
    }
}
