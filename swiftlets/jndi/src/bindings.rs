//! Names that clients have given to temporary destinations. A name is kept on its destination's router,
//! and counts only while the destination is on the bus there, so it can never be stale.

use std::collections::BTreeMap;

use apus_kernel::Context;
use apus_kernel::facts::TemporaryDeclared;
use apus_message::Address;
use parking_lot::Mutex;

use crate::protocol::{Answer, Binding, BindingType, status};

const MAX_BINDINGS: usize = 10_000;

pub(crate) struct Bindings {
    context: Context,
    targets: Mutex<BTreeMap<String, Address>>,
}

impl Bindings {
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), targets: Mutex::default() }
    }

    fn exists(&self, target: &Address) -> bool {
        self.context
            .bus()
            .get(&target.name)
            .is_some_and(|temporary: TemporaryDeclared| Some(temporary.kind) == target.kind)
    }

    pub fn get(&self, name: &str) -> Option<Binding> {
        let target = self.targets.lock().get(name).filter(|target| self.exists(target))?.clone();
        Some(Binding {
            kind: BindingType::of(target.kind?),
            address: target.without_kind(),
            router: self.context.router().to_string(),
        })
    }

    pub fn names(&self) -> Vec<String> {
        self.targets.lock().keys().cloned().collect()
    }

    pub fn bind(&self, name: &str, target: Address, replace: bool) -> Answer {
        let mut targets = self.targets.lock();
        if targets.len() >= MAX_BINDINGS {
            targets.retain(|_, target| self.exists(target));
        }
        if !self.exists(&target) {
            Answer::Failed(
                status::NOT_FOUND,
                format!("there is no temporary {target}; it may have been deleted"),
            )
        } else if !replace && targets.get(name).is_some_and(|bound| self.exists(bound)) {
            Answer::Failed(status::ALREADY_BOUND, format!("`{name}` is bound already"))
        } else if targets.len() >= MAX_BINDINGS && !targets.contains_key(name) {
            Answer::Failed(status::TOO_MANY, format!("a router holds {MAX_BINDINGS} bindings at most"))
        } else {
            targets.insert(name.into(), target);
            Answer::Done
        }
    }

    pub fn unbind(&self, name: &str) {
        self.targets.lock().remove(name);
    }
}
