//! Since when there has been no link to a neighbour, and with what error, whichever side dials.

use apus_kernel::Context;
use apus_kernel::services::{ConnectorStatus, LinkFailure, Outage, Routes};
use apus_message::{RouterName, Timestamp};

use super::words::{between, clause, moment, span};

const MAX_CONNECTORS: usize = 3;

pub(in crate::admin) struct Story {
    pub text: String,
    pub advice: String,
}

/// The connectors that are down and lead to the peer; failing those, the ones that may.
fn suspects(routes: &dyn Routes, peer: &RouterName) -> (Vec<ConnectorStatus>, bool) {
    let down = routes.connectors().into_iter().filter(|connector| connector.peer.is_none());
    let (certain, others): (Vec<_>, Vec<_>) = down.partition(|connector| match &connector.last_peer {
        Some(last) => last == peer,
        None => connector.name == peer.as_str(),
    });
    let is_certain = !certain.is_empty();
    let unlinked = others.into_iter().filter(|connector| !is_certain && connector.last_peer.is_none());
    (certain.into_iter().chain(unlinked).take(MAX_CONNECTORS).collect(), is_certain)
}

/// Each sentence has a blank before it.
fn dialling(connectors: &[ConnectorStatus], is_certain: bool) -> String {
    let tell = |ConnectorStatus { name, url, error, .. }: &ConnectorStatus| {
        let doubt = if is_certain { "" } else { ", which may lead there," };
        match error.as_deref().unwrap_or(ConnectorStatus::CONNECTING) {
            ConnectorStatus::CONNECTING => {
                format!(" Connector `{name}`{doubt} is dialling {url} for the first time.")
            }
            error => {
                format!(" Connector `{name}`{doubt} keeps dialling {url}, and last got: {}.", clause(error))
            }
        }
    };
    connectors.iter().map(tell).collect()
}

fn turned_down(attempt: Option<&LinkFailure>, now: Timestamp) -> String {
    let tell = |LinkFailure { at, error, .. }: &LinkFailure| {
        format!(" It dialled in {} ago, and that failed: {}.", span(between(*at, now)), clause(error))
    };
    attempt.filter(|attempt| !attempt.dialled_here).map(tell).unwrap_or_default()
}

/// What may explain that a router has never been seen. Each sentence has a blank before it.
pub(in crate::admin) fn first_contact(context: &Context, router: &RouterName) -> String {
    let routes = context.service::<dyn Routes>();
    let (connectors, is_certain) = suspects(&*routes, router);
    turned_down(routes.trail(router).outage.attempt.as_ref(), context.now())
        + &dialling(&connectors, is_certain)
}

pub(in crate::admin) fn link_story(context: &Context, peer: &RouterName) -> Story {
    let (routes, here, now) = (context.service::<dyn Routes>(), context.router(), context.now());
    let Outage { end, attempt } = routes.trail(peer).outage;
    let (mut connectors, is_certain) = suspects(&*routes, peer);
    if end.is_some() && !is_certain {
        connectors.clear();
    }
    let down = format!("The link between `{here}` and `{peer}` has been down since");
    let mut text = match &end {
        Some(end) => format!("{down} {}. It ended with: {}.", moment(end.at, now), clause(&end.error)),
        None => format!("{down} `{here}` started, at {}.", moment(context.started_at(), now)),
    };
    let refused = turned_down(attempt.as_ref(), now);
    let has_lost_connector = connectors.is_empty() && end.is_some_and(|end| end.dialled_here);
    let advice = if !refused.is_empty() {
        text += &format!(" `{peer}` is the side that dials.{refused}");
        "Correct what the error names; it keeps trying.".into()
    } else if !connectors.is_empty() {
        format!(
            "Check that `{peer}` is running, and that `{here}` can reach its `routing.listen` port at that URL."
        )
    } else if has_lost_connector {
        text += " No connector leads there any more.";
        "Put its connector back under `routing.connectors`.".into()
    } else {
        text += &format!(" `{peer}` is the side that dials, and has not got through since.");
        format!(
            "Check that `{peer}` is running. `apus show connectors` there gives the error of its attempts."
        )
    };
    Story { text: text + &dialling(&connectors, is_certain), advice }
}
