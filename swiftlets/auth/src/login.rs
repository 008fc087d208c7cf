//! Logging in, and ending the logins that a reload has made void.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use apus_kernel::Secret;
use apus_kernel::services::{
    Access, Denial, Identity, Login, PeerRules, Principal, Refusal, Resource, Right,
};
use apus_message::{Kind, RouterName};
use async_trait::async_trait;
use parking_lot::{Mutex, RwLock};
use ring::hmac;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::denials::Denials;
use crate::holder::Holder;
use crate::password::{Fingerprints, matches_hash};
use crate::settings::{AuthSettings, User};
use crate::throttle::Throttle;

/// Hashing takes a core and 19 MiB, and messages need both too.
const CONCURRENT_HASHES: usize = 2;
/// Of a name that a stranger has sent.
const LOGGED_CHARS: usize = 128;

/// Lasts as long as its user's password stays the same.
struct Account {
    fingerprint: Option<hmac::Tag>,
    revoked: CancellationToken,
}

#[derive(Default)]
pub(crate) struct State {
    pub settings: AuthSettings,
    accounts: BTreeMap<String, Account>,
    /// For those who came in without credentials.
    anonymous_revoked: CancellationToken,
}

pub(crate) struct Gate {
    this: Weak<Self>,
    pub here: RouterName,
    pub state: RwLock<State>,
    pub in_use: Mutex<BTreeMap<(Identity, Resource), u32>>,
    pub denials: Mutex<Denials>,
    failed_logins: Mutex<BTreeMap<&'static str, u64>>,
    is_enforced: bool,
    fingerprints: Fingerprints,
    throttle: Mutex<Throttle>,
    hashing: Arc<Semaphore>,
}

fn credentials(user: &User) -> [&Option<Secret>; 2] {
    [&user.password, &user.password_hash]
}

impl Gate {
    pub fn new(here: RouterName, settings: AuthSettings) -> Arc<Self> {
        let gate = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            here,
            state: RwLock::default(),
            in_use: Mutex::default(),
            denials: Mutex::default(),
            failed_logins: Mutex::default(),
            is_enforced: settings.is_enforced(),
            fingerprints: Fingerprints::new(),
            throttle: Mutex::default(),
            hashing: Arc::new(Semaphore::new(CONCURRENT_HASHES)),
        });
        gate.configure(settings);
        gate
    }

    pub fn configure(&self, settings: AuthSettings) {
        let state = &mut *self.state.write();
        let old = std::mem::replace(&mut state.settings, settings);
        let users = &state.settings.users;
        let is_changed =
            |name: &String| users.get(name).map(credentials) != old.users.get(name).map(credentials);
        state
            .accounts
            .extract_if(.., |name, _| is_changed(name))
            .for_each(|(_, account)| account.revoked.cancel());
        for (name, user) in users {
            state.accounts.entry(name.clone()).or_insert_with(|| Account {
                fingerprint: user.password.as_ref().map(|password| self.fingerprints.of(password)),
                revoked: CancellationToken::new(),
            });
        }
        if old.anonymous_user != state.settings.anonymous_user {
            std::mem::take(&mut state.anonymous_revoked).cancel();
        }
    }

    fn holder(&self, identity: Identity, revoked: CancellationToken) -> Principal {
        let gate = self.this.upgrade().expect("it is being called");
        Principal(Some(Arc::new(Holder { gate, identity, revoked })))
    }

    fn without_password(&self, certified_names: &[String]) -> Option<Principal> {
        let state = self.state.read();
        let certified =
            certified_names.iter().find_map(|name| Some((name, &state.accounts.get(name)?.revoked)));
        let (name, revoked) = certified.or(state
            .settings
            .anonymous_user
            .as_ref()
            .map(|name| (name, &state.anonymous_revoked)))?;
        Some(self.holder(Identity::User(name.clone()), revoked.clone()))
    }

    fn recognise(&self, name: &str, password: &Secret) -> Option<Principal> {
        let state = self.state.read();
        let Account { fingerprint, revoked } = state.accounts.get(name)?;
        self.fingerprints
            .matches(password, fingerprint.as_ref()?)
            .then(|| self.holder(Identity::User(name.into()), revoked.clone()))
    }

    fn check_throttle(&self, login: &Login, name: &str) -> Result<(), Refusal> {
        let Some(wait) = self.throttle.lock().wait(login.peer.ip(), name, Instant::now()) else {
            return Ok(());
        };
        let seconds = wait.as_secs_f64().ceil();
        Err(Refusal::Unauthenticated(format!(
            "too many logins from this address have failed; try again in {seconds} s"
        )))
    }

    /// Remembers the password if it fits the user's hash. For a user without one it takes as long, or the
    /// time would tell which names exist.
    async fn try_hash(&self, name: &str, password: &Secret, turn: impl Send + 'static) {
        let own_hash = |state: &State| state.settings.users.get(name)?.password_hash.clone();
        let any_hash =
            |state: &State| state.settings.users.values().find_map(|user| user.password_hash.clone());
        let Some(hash) =
            Some(self.state.read()).and_then(|state| own_hash(&state).or_else(|| any_hash(&state)))
        else {
            return;
        };
        let (guess, tried) = (password.clone(), hash.clone());
        let fits = tokio::task::spawn_blocking(move || (matches_hash(&guess, &tried), turn))
            .await
            .is_ok_and(|(fits, _)| fits);
        let mut state = self.state.write();
        if fits && own_hash(&state) == Some(hash) {
            state
                .accounts
                .entry(name.into())
                .and_modify(|account| account.fingerprint = Some(self.fingerprints.of(password)));
        }
    }

    async fn with_password(
        &self,
        login: &Login,
        name: &str,
        password: &Secret,
    ) -> Result<Principal, Refusal> {
        let shown: String = name.chars().take(LOGGED_CHARS).collect();
        self.check_throttle(login, &shown)?;
        if let Some(principal) = self.recognise(name, password) {
            return Ok(principal);
        }
        // A known password needs no turn, so this guess has already been told apart from it and must count.
        let is_known =
            self.state.read().accounts.get(name).is_some_and(|account| account.fingerprint.is_some());
        let fail = || self.throttle.lock().fail(login.peer.ip(), &shown, Instant::now());
        is_known.then(fail);
        let turn = self.hashing.clone().acquire_owned().await.expect("it is never closed");
        if !is_known {
            self.check_throttle(login, &shown)?;
        }
        // Many clients of one user may have been waiting for the first of them.
        if self.recognise(name, password).is_none() {
            self.try_hash(name, password, turn).await;
        }
        self.recognise(name, password).ok_or_else(|| {
            (!is_known).then(fail);
            tracing::warn!("{}: the login of {shown:?} from {} has failed", login.listener, login.peer);
            Refusal::Unauthenticated("the user name or the password is wrong".into())
        })
    }
}

#[async_trait]
impl Access for Gate {
    fn is_enforced(&self) -> bool {
        self.is_enforced
    }

    async fn log_in(&self, login: Login) -> Result<Principal, Refusal> {
        let outcome = match &login.password {
            _ if !self.is_enforced => Ok(Principal::default()),
            Some((name, password)) => self.with_password(&login, name, password).await,
            None => self.without_password(&login.certified_names).ok_or_else(|| {
                let Login { listener, peer, certified_names, .. } = &login;
                tracing::warn!("{listener}: {peer} is refused: it has no password, and is certified as {certified_names:?}");
                Refusal::Unauthenticated("log in with a user name and a password, or with a user's certificate".into())
            }),
        };
        outcome.inspect_err(|_| *self.failed_logins.lock().entry(login.listener).or_default() += 1)
    }

    fn failed_logins(&self) -> Vec<(&'static str, u64)> {
        self.failed_logins.lock().clone().into_iter().collect()
    }

    fn denials(&self) -> Vec<Denial> {
        let mut denials = self.denials.lock().recent(Instant::now());
        denials.retain(|Denial { identity, right, subject, .. }| {
            let principal = self.principal(identity.clone());
            // A subscription needs a grant for only some of its topics.
            let is_subscription = subject.kind == Some(Kind::Topic) && *right != Right::Send;
            match subject.name.parse().ok().filter(|_| is_subscription) {
                Some(topics) => !principal.overlaps(*right, &topics),
                None => !principal.permits(*right, subject),
            }
        });
        denials
    }

    fn principal(&self, identity: Identity) -> Principal {
        if self.is_enforced { self.holder(identity, CancellationToken::new()) } else { Principal::default() }
    }

    fn peer_rules(&self, router: &RouterName) -> Option<PeerRules> {
        let state = self.state.read();
        state
            .settings
            .peer(router)
            .map(|peer| PeerRules { secret: peer.secret.clone(), speaks_for: peer.speaks_for.clone() })
    }
}
