//! The names of the whole network: this router's first, and then by asking the others.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use apus_kernel::facts::{RouteUp, RouterKnown};
use apus_kernel::services::{Access, LOOKUP_TOPIC, Listing, MAX_ALIAS_DEPTH, Origin, Refusal};
use apus_kernel::{BoxError, Context, Space};
use apus_message::{Address, Kind, QueueName, RouterName};
use tokio::time::{Instant, timeout_at};

use crate::fan_out::{FanOut, Standing};
use crate::names::Names;
use crate::protocol::{Answer, Binding, Request, status};
use crate::questions::Questions;
use crate::rights::may_announce;

pub(crate) struct Directory {
    pub context: Context,
    pub names: Arc<Names>,
    pub questions: Questions,
    pub everyone: Address,
}

fn list(routers: &[RouterName]) -> String {
    routers.iter().map(|router| format!("`{router}`")).collect::<Vec<_>>().join(", ")
}

fn not_asked(refusal: Refusal) -> Answer {
    Answer::Failed(status::TIMED_OUT, format!("the other routers could not be asked: {refusal}"))
}

impl Directory {
    pub fn new(context: &Context, names: Arc<Names>) -> Result<Self, BoxError> {
        let (questions, everyone) =
            (Questions::new(context.service())?, Address::topic(&LOOKUP_TOPIC.parse()?));
        Ok(Self { context: context.clone(), names, questions, everyone })
    }

    pub fn trace(&self, name: &Address, event: fmt::Arguments<'_>) {
        self.context.tracer().event(Space::Jndi, &name.name, event);
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.names.settings.read().lookup_timeout.0
    }

    /// Follows aliases from router to router, all within one time-out.
    pub async fn look_up(&self, asked: &Address, deadline: Instant) -> Answer {
        let (mut name, mut aliases) = (asked.clone(), 0_usize);
        while aliases <= MAX_ALIAS_DEPTH {
            let answer = match self.names.resolve(&name, Origin::Local) {
                Some(answer) => answer,
                None => self.ask_everyone(asked, &name, deadline).await,
            };
            let Answer::Referral { target, depth } = answer else { return answer };
            self.trace(asked, format_args!("{name} is an alias for {target}"));
            (name, aliases) = (target, aliases.saturating_add(depth));
        }
        let detail =
            format!("`{asked}` leads through more than {MAX_ALIAS_DEPTH} aliases, or round in a cycle");
        Answer::Failed(status::NOT_FOUND, detail)
    }

    async fn ask_everyone(&self, asked: &Address, name: &Address, deadline: Instant) -> Answer {
        let mut routes = self.context.bus().watch::<RouteUp>();
        let mut reachable = routes.next().await;
        // While the router that a name points to can speak for itself, no other can win.
        if let Some(owner) = name.router.as_ref().filter(|owner| {
            *owner == self.context.router() || reachable.iter().any(|route| route.router == **owner)
        }) {
            reachable.retain(|route| route.router == *owner);
        }
        self.trace(asked, format_args!("{name} is not known here; asking {} routers", reachable.len()));
        let mut fan_out = FanOut::new(reachable);
        let ask = async {
            let mut replies = self.questions.ask(&self.everyone, &Request::Lookup(name.clone())).await?;
            loop {
                match fan_out.standing() {
                    Standing::Won(answer) => return Ok(answer),
                    Standing::Nobody => return Ok(self.not_found(name)),
                    Standing::Open => {}
                }
                tokio::select! {
                    (router, answer) = replies.next() => {
                        self.trace(asked, format_args!("`{router}` answers: {answer}"));
                        let is_offer = matches!(answer, Answer::Found(_) | Answer::Referral { .. });
                        let is_heeded = may_announce(&*self.context.service::<dyn Access>(), &router, name);
                        if is_offer && !is_heeded {
                            self.trace(asked, format_args!("`{router}` has no `announce` grant for it"));
                        }
                        fan_out.hear(&router, (is_offer && is_heeded).then_some(answer));
                    }
                    reachable = routes.next() => fan_out.keep_waiting_for(&reachable),
                }
            }
        };
        match timeout_at(deadline, ask).await {
            Ok(answer) => answer.unwrap_or_else(not_asked),
            Err(_) => fan_out.give_up().unwrap_or_else(|silent| {
                Answer::Failed(
                    status::TIMED_OUT,
                    format!("no answer about `{name}` came in time from {}", list(&silent)),
                )
            }),
        }
    }

    fn known(&self) -> impl Iterator<Item = RouterName> {
        self.context.bus().all::<RouterKnown>().into_iter().map(|known| known.router)
    }

    fn is_reachable(&self, router: &str) -> bool {
        self.context.bus().get::<RouteUp>(router).is_some()
    }

    pub fn away(&self) -> Vec<RouterName> {
        self.known().filter(|router| !self.is_reachable(router.as_str())).collect()
    }

    fn not_found(&self, name: &Address) -> Answer {
        let away = self.away();
        let absent =
            if away.is_empty() { String::new() } else { format!("; away, and not asked: {}", list(&away)) };
        Answer::Failed(status::NOT_FOUND, format!("no reachable router has the name `{name}`{absent}"))
    }

    pub async fn list(&self, network: bool) -> Listing {
        let mut names: BTreeSet<_> = self
            .names
            .registrations(Origin::Local)
            .into_iter()
            .chain(self.names.shared.registrations())
            .collect();
        if !network {
            return Listing { names: names.into_iter().collect(), missing: Vec::new() };
        }
        let mut missing: BTreeSet<String> = self.known().map(Into::into).collect();
        let gather = async {
            let mut routes = self.context.bus().watch::<RouteUp>();
            let mut awaited: BTreeSet<String> =
                routes.next().await.into_iter().map(|route| route.router.into()).collect();
            let mut replies = self.questions.ask(&self.everyone, &Request::List { network: false }).await?;
            while !awaited.is_empty() {
                tokio::select! {
                    (router, answer) = replies.next() => {
                        awaited.remove(&router);
                        if let Answer::Names { names: theirs, .. } = answer {
                            missing.remove(&router);
                            names.extend(theirs);
                        }
                    }
                    () = routes.changed() => awaited.retain(|router| self.is_reachable(router)),
                }
            }
            Ok::<_, Refusal>(())
        };
        // Whoever has not answered by then is listed as missing.
        let _ = timeout_at(self.deadline(), gather).await;
        Listing { names: names.into_iter().collect(), missing: missing.into_iter().collect() }
    }

    /// Has another router carry out a request.
    async fn delegate(&self, router: &str, request: &Request, deadline: Instant) -> Answer {
        let silent = || {
            Answer::Failed(status::TIMED_OUT, format!("router `{router}` is away, or did not answer in time"))
        };
        let Some(route) = self.context.bus().get::<RouteUp>(router) else { return silent() };
        let address =
            Address { kind: Some(Kind::Queue), name: QueueName::LOOKUP.into(), router: Some(route.router) };
        let ask = async { Ok(self.questions.ask(&address, request).await?.next().await.1) };
        timeout_at(deadline, ask).await.map_or_else(|_| silent(), |answer| answer.unwrap_or_else(not_asked))
    }

    pub async fn bind(&self, name: Address, target: Address, replace: bool) -> Answer {
        let (deadline, malformed) = (self.deadline(), |detail| Answer::Failed(status::MALFORMED, detail));
        if name.kind.is_some() || name.router.is_some() || QueueName::is_reserved(&name.name) {
            return malformed(format!("`{name}` is an address or the router's own, and cannot be bound"));
        }
        let Some(home) =
            target.router.clone().filter(|_| target.name.starts_with(QueueName::TEMPORARY_PREFIX))
        else {
            return malformed(format!(
                "only temporary destinations can be bound; for `{target}`, configure an alias"
            ));
        };
        if home != *self.context.router() {
            return self.delegate(home.as_str(), &Request::Bind { name, target, replace }, deadline).await;
        }
        let cleared = match self.look_up(&name, deadline).await {
            Answer::Found(_) if !replace => {
                Answer::Failed(status::ALREADY_BOUND, format!("`{name}` is bound already"))
            }
            Answer::Found(old)
                if old.router == home.as_str() && self.names.bindings.get(&name.name).is_some() =>
            {
                Answer::Done
            }
            found => self.remove(&name, found, deadline).await,
        };
        if cleared == Answer::Done { self.names.bindings.bind(&name.name, target, replace) } else { cleared }
    }

    pub async fn unbind(&self, name: &Address) -> Answer {
        let deadline = self.deadline();
        self.remove(name, self.look_up(name, deadline).await, deadline).await
    }

    /// Removes what a lookup has `found`, wherever it is.
    async fn remove(&self, name: &Address, found: Answer, deadline: Instant) -> Answer {
        let is_temporary = |binding: &Binding| binding.address.starts_with(QueueName::TEMPORARY_PREFIX);
        match found {
            Answer::Found(binding)
                if is_temporary(&binding) && binding.router != self.context.router().as_str() =>
            {
                let there = Address { router: binding.router.parse().ok(), ..name.clone() };
                self.delegate(&binding.router, &Request::Unbind(there), deadline).await
            }
            Answer::Found(binding) if self.names.bindings.get(&name.name).as_ref() == Some(&binding) => {
                self.names.bindings.unbind(&name.name);
                Answer::Done
            }
            Answer::Found(Binding { router, .. }) => Answer::Failed(
                status::FORBIDDEN,
                format!("`{name}` is registered by router `{router}`, and not by a client"),
            ),
            Answer::Failed(status::NOT_FOUND, _) => Answer::Done,
            other => other,
        }
    }
}
