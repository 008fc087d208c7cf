//! Each router's configuration, as an operator would write it.

use std::path::Path;

use apus_kernel::Settings;

use crate::plan::{FUSSY_LIMIT, Link, Place, Plan, Router};
use crate::scheduler::one_in;

impl Plan {
    /// Keys under `routing` that change how messages travel, and must not change what arrives.
    pub fn random_tuning(&self, router: Router) -> String {
        // A full lane turns publications into dead letters, where senders to a queue just wait.
        let publishes = self.producers.iter().any(|it| it.origin == router && it.place == Place::News);
        let parking = ["  parking: { enabled: false }\n", "  parking: { max-bytes: 8KiB }\n"];
        let choices = [
            (!self.in_shifts && one_in(4), parking[fastrand::usize(..2)]),
            (!publishes && one_in(6), "  outbox: { max-messages: 5 }\n"),
            (one_in(30), "  links: { '*': { compression: true } }\n"),
        ];
        choices.into_iter().filter_map(|(is_chosen, keys)| is_chosen.then_some(keys)).collect()
    }

    pub fn settings(&self, router: Router) -> Settings {
        let idle_timeout = self.idle_timeout.as_millis();
        let mut yaml =
            format!("router: r{router}\ndata-dir: unused\nrouting:\n  idle-timeout: {idle_timeout}ms\n");
        yaml += &self.tuning[router];
        yaml += &format!("  connectors: {{ {} }}\n", self.connectors(router).join(", "));
        if self.ends.contains(&router) {
            yaml += &format!("  static-routes: {{ {} }}\n", self.static_routes(router).join(", "));
            yaml += "topics: { news: {} }\nqueues:\n  inbox: {}\n  narrow: { max-messages: 3 }\n";
        }
        if router == self.ends[0] {
            yaml += "  fetched: { max-deliveries: 0 }\n  roaming: {}\n";
        }
        if self.fussy == Some(router) {
            yaml += &format!("max-message-size: {}KiB\n", FUSSY_LIMIT >> 10);
        }
        apus::Config::from_text(&yaml, Path::new("/")).expect("the configuration is valid").settings()
    }

    fn connectors(&self, router: Router) -> Vec<String> {
        let dialled = self.links.iter().enumerate().filter(|(_, link)| link.dialler == router);
        let entry = |(label, Link { listener, cost, .. }): (usize, &Link)| {
            format!("c{label}: {{ url: 'http://r{listener}:1', cost: {cost} }}")
        };
        dialled.map(entry).collect()
    }

    fn static_routes(&self, router: Router) -> Vec<String> {
        let entry = |&end: &Router| match self.neighbours(end).next() {
            Some(hub) if self.in_shifts => {
                format!("r{end}: {{ via: r{hub}, subscriptions: {{ news: {{}} }} }}")
            }
            _ => format!("r{end}: {{}}"),
        };
        self.ends.iter().filter(|&&end| self.has_static_routes && end != router).map(entry).collect()
    }
}
