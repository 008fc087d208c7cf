//! Keeps one LDAP directory in step with this router's objects, reconnecting for ever.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::dn::Rdn;
use super::plan::{Held, Plan};
use super::refusal::Failure;
use super::report::Report;
use super::session::{Outcome, Session};
use super::settings::Directory;
use super::{Objects, blocking, changed, connection, current};

/// How many operations await their answers at once. OpenLDAP drops a connection with over 100 pending.
const WINDOW: usize = 32;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub struct Replicator<'a> {
    pub directory: &'a Directory,
    pub interval: Duration,
    pub objects: watch::Receiver<Objects>,
    pub report: &'a Report,
}

impl Replicator<'_> {
    pub async fn run(mut self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let started = Instant::now();
            // The LDAP library panics on a malformed answer, which must not stop the router.
            let failure = match AssertUnwindSafe(self.connect_and_follow()).catch_unwind().await {
                Ok(Err(failure)) => failure,
                Err(_) => String::from("the server's answer is not valid LDAP; check `url`").into(),
            };
            // A server that drops every connection at once must not be called in a tight loop.
            let has_lasted = self.report.is_up() && started.elapsed() > pause;
            pause = if has_lasted { FIRST_PAUSE } else { (pause * 2).min(self.interval) };
            self.report.down(&failure.message);
            sleep(if failure.is_bad_password { self.interval } else { pause }).await;
        }
    }

    async fn connect_and_follow(&mut self) -> Result<Infallible, Failure> {
        self.report.trace(format_args!("connecting to {}", self.directory.url));
        let (connection, ldap) = connection::open(self.directory).await?;
        let session = Session::new(ldap, self.directory, self.report.router());
        tokio::select! {
            biased;
            end = connection.drive() => Err(match end {
                Ok(()) => String::from("the directory closed the connection").into(),
                Err(error) => format!("the connection to the directory broke: {error}").into(),
            }),
            failure = self.follow(&session) => failure,
        }
    }

    async fn follow(&mut self, session: &Session<'_>) -> Result<Infallible, Failure> {
        session.bind().await?;
        self.make_context(session).await?;
        let mut held = session.held().await?;
        self.report.trace(format_args!("connected; {} entries are this router's", held.len()));
        let mut next_keepalive = Instant::now() + self.interval;
        loop {
            // After a keepalive too, since a name that clashed may have become free.
            held = self.push(session, held).await?;
            tokio::select! {
                () = changed(&mut self.objects) => {}
                () = sleep_until(next_keepalive) => {
                    let name = &self.directory.keepalive_name;
                    let answer = if session.look_up(name).await? { "found" } else { "not found" };
                    self.report.trace(format_args!("keepalive: `{name}` {answer}, so the directory is up"));
                    if self.make_context(session).await? {
                        held = session.held().await?;
                    }
                    next_keepalive = Instant::now() + self.interval;
                }
            }
        }
    }

    async fn make_context(&self, session: &Session<'_>) -> Result<bool, Failure> {
        let was_missing = session.make_context().await?;
        if was_missing {
            self.report.trace(format_args!("created `{}`", self.directory.context));
        }
        Ok(was_missing)
    }

    async fn push(&mut self, session: &Session<'_>, held: Held) -> Result<Held, Failure> {
        let objects = current(&mut self.objects).await;
        let (prefix, omit_factory) = (self.directory.prefix.clone(), self.directory.omit_java_factory);
        let (Plan { removals, writes, mut clashes }, mut held) =
            blocking(move || (Plan::new(&objects, &prefix, omit_factory, &held), held)).await;

        let remove = |rdn| async move { session.remove(&rdn).await.map(|outcome| (rdn, outcome)) };
        let mut removals = stream::iter(removals).map(remove).buffer_unordered(WINDOW);
        while let Some((rdn, outcome)) = removals.next().await.transpose()? {
            match outcome {
                Outcome::Done(step) => {
                    held.remove(&rdn);
                    self.note(&rdn, step, &held);
                }
                Outcome::Clash(reason) => clashes.push((rdn, format!("cannot be removed: {reason}"))),
            }
        }

        let write = |(rdn, reference)| async move {
            session.write(&rdn, &reference).await.map(|outcome| (rdn, reference, outcome))
        };
        let mut writes = stream::iter(writes).map(write).buffer_unordered(WINDOW);
        while let Some((rdn, reference, outcome)) = writes.next().await.transpose()? {
            match outcome {
                Outcome::Done(step) => {
                    held.insert(rdn.clone(), reference);
                    self.note(&rdn, step, &held);
                }
                Outcome::Clash(reason) => {
                    held.remove(&rdn);
                    clashes.push((rdn, reason));
                }
            }
        }

        let clashes = clashes.into_iter().map(|(rdn, reason)| (self.name(&rdn).into(), reason));
        self.report.up(held.len(), clashes.collect());
        Ok(held)
    }

    fn name<'r>(&self, rdn: &'r Rdn) -> &'r str {
        rdn.value.strip_prefix(&self.directory.prefix.value).unwrap_or(&rdn.value)
    }

    fn note(&self, rdn: &Rdn, step: &str, held: &Held) {
        self.report.trace_object(self.name(rdn), format_args!("{step} `{rdn},{}`", self.directory.context));
        self.report.count(held.len());
    }
}
