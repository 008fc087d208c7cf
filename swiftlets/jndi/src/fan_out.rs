//! Weighs the answers of other routers to one question. No I/O.
//!
//! The lowest route cost wins, then the first router by name. The result stands as soon as no router
//! that could still beat it is silent.

use apus_kernel::facts::RouteUp;
use apus_message::RouterName;

use crate::protocol::Answer;

enum Heard {
    Nothing,
    No,
    Offer(Answer),
}

pub(crate) enum Standing {
    Won(Answer),
    Nobody,
    Open,
}

/// The routers that were asked, best first.
pub(crate) struct FanOut(Vec<(RouterName, Heard)>);

impl FanOut {
    pub fn new(mut reachable: Vec<RouteUp>) -> Self {
        reachable.sort_by(|one, other| (one.cost, &one.router).cmp(&(other.cost, &other.router)));
        Self(reachable.into_iter().map(|route| (route.router, Heard::Nothing)).collect())
    }

    pub fn hear(&mut self, router: &str, offer: Option<Answer>) {
        if let Some((_, heard)) = self.0.iter_mut().find(|(asked, _)| asked.as_str() == router) {
            *heard = offer.map_or(Heard::No, Heard::Offer);
        }
    }

    /// Stops waiting for routers that have gone away.
    pub fn keep_waiting_for(&mut self, reachable: &[RouteUp]) {
        let is_reachable = |router: &RouterName| reachable.iter().any(|route| route.router == *router);
        self.0.retain(|(router, heard)| !matches!(heard, Heard::Nothing) || is_reachable(router));
    }

    pub fn standing(&self) -> Standing {
        match self.0.iter().find(|(_, heard)| !matches!(heard, Heard::No)) {
            Some((_, Heard::Offer(answer))) => Standing::Won(answer.clone()),
            Some(_) => Standing::Open,
            None => Standing::Nobody,
        }
    }

    /// At the time-out: the best offer there is, or else the routers that are silent.
    pub fn give_up(self) -> Result<Answer, Vec<RouterName>> {
        let mut silent = Vec::new();
        for (router, heard) in self.0 {
            match heard {
                Heard::Offer(answer) => return Ok(answer),
                Heard::Nothing => silent.push(router),
                Heard::No => {}
            }
        }
        Err(silent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Binding, BindingType};

    fn routes(routes: &[(&str, u64)]) -> Vec<RouteUp> {
        routes
            .iter()
            .map(|&(router, cost)| RouteUp {
                router: router.parse().unwrap(),
                cost,
                notices: Default::default(),
            })
            .collect()
    }

    fn offer(router: &str) -> Answer {
        Answer::Found(Binding {
            kind: BindingType::Queue,
            address: format!("q@{router}"),
            router: router.into(),
        })
    }

    #[test]
    fn an_offer_waits_only_for_routers_that_could_beat_it() {
        let mut fan_out = FanOut::new(routes(&[("far", 2), ("b", 1), ("a", 1)]));
        fan_out.hear("b", Some(offer("b")));
        assert!(matches!(fan_out.standing(), Standing::Open));
        fan_out.hear("a", None);
        assert!(matches!(fan_out.standing(), Standing::Won(answer) if answer == offer("b")));
    }

    #[test]
    fn a_silent_router_is_named_unless_it_goes_away() {
        let asked = || {
            let mut fan_out = FanOut::new(routes(&[("a", 1), ("b", 1)]));
            fan_out.hear("b", None);
            fan_out
        };
        assert_eq!(asked().give_up(), Err(vec!["a".parse().unwrap()]));

        let mut fan_out = asked();
        fan_out.keep_waiting_for(&routes(&[("b", 1)]));
        assert!(matches!(fan_out.standing(), Standing::Nobody));
    }
}
