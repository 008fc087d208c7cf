//! `sys$authentication`, and the passwords of links.

use std::collections::BTreeMap;

use apus_kernel::Secret;
use apus_swiftlet_auth::hash_password;

use super::Router;
use super::destinations::Composites;
use super::xml::Element;
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::grants::{Grants, check_user_name};
use crate::commands::import::input::Place;
use crate::commands::import::names;
use crate::commands::import::yaml::Value;

/// Its grants are everybody's.
const PUBLIC: &str = "public";
/// No group of SwiftMQ has a colon in its name.
const ROUTERS: &str = "swiftmq:routers";
const ANONYMOUS: &str = "anonymous";
/// A hash is slow to make, by design.
const MAX_HASHED_PASSWORDS: usize = 1000;

pub fn import(router: &Router<'_>, composites: &Composites, link_password: Option<Place>, draft: &mut Draft) {
    let swiftlet = router.swiftlet("sys$authentication");
    // A value that cannot be read must not open the router.
    let is_on = |swiftlet: &&Element| {
        swiftlet.text("authentication-enabled").is_some_and(|text| !text.eq_ignore_ascii_case("false"))
    };
    if let Some(swiftlet) = swiftlet.filter(is_on) {
        import_logins(router, swiftlet, composites, draft);
        return admit_routers(&swiftlet.place, draft);
    }
    if let Some(swiftlet) = swiftlet.filter(|swiftlet| swiftlet.has_settings()) {
        swiftlet.leave_out("authentication is not enabled, so nobody needed a login or a grant", draft);
    }
    if let Some(place) = link_password {
        // Only routers had to log in. In Apus everybody is somebody then.
        draft.put(Section::Auth, "anonymous-user", ANONYMOUS, &place);
        draft.put(Section::Users, ANONYMOUS, Value::field("groups", Value::list([PUBLIC])), &place);
        let rights = ["send", "receive", "durable", "create", "lookup", "administer"];
        draft.put(Section::Groups, PUBLIC, Grants::of(&rights, ">@*"), &place);
        admit_routers(&place, draft);
    }
}

/// SwiftMQ checks no grants on what comes over a link, and its file does not name the neighbours.
fn admit_routers(place: &Place, draft: &mut Draft) {
    if draft.get(Section::Routing, "listen").is_none() && !draft.has_any(Section::Connectors) {
        return;
    }
    let mut grants = Grants::of(&["send", "lookup", "announce"], ">@*");
    grants.add("receive", "topic:>");
    draft.put(Section::Groups, ROUTERS, grants, place);
    let peer = Value::map([("groups", Value::list([ROUTERS])), ("speaks-for", Value::list(["*"]))]);
    draft.put(Section::Routers, "*", peer, place);
    let text = "no link comes up until both its routers have the same `secret` under `auth.routers`, or certificates";
    draft.note(place, text);
}

fn import_logins(router: &Router<'_>, swiftlet: &Element, composites: &Composites, draft: &mut Draft) {
    draft.put(Section::Groups, PUBLIC, Value::EMPTY, &swiftlet.place);
    let checks_grants = !swiftlet.flag("password-check-only", false, draft);
    if !checks_grants {
        let rights = ["send", "receive", "durable", "create", "lookup", "administer"];
        draft.put(Section::Groups, PUBLIC, Grants::of(&rights, ">@*"), &swiftlet.place);
    }
    for group in swiftlet.items("groups") {
        if !checks_grants {
            group.leave_out("with `password-check-only` it had no effect", draft);
        } else if group.accept(names::key(group.name()), draft).is_some() {
            let mut grants = Grants::default();
            add_queue_grants(router, group, composites, &mut grants, draft);
            add_topic_grants(group, &mut grants, draft);
            draft.put(Section::Groups, group.name(), grants, &group.place);
        }
    }
    let limit_groups = swiftlet.items("resource-limit-groups").into_iter();
    let connections: BTreeMap<&str, u64> = limit_groups
        .filter_map(|group| Some((group.name(), group.limit("max-connections", draft)?)))
        .collect();
    for (index, user) in swiftlet.items("users").into_iter().enumerate() {
        if user.name() == ANONYMOUS {
            user.leave_out("it could not log in while authentication was enabled", draft);
        } else if user.accept(check_user_name(user.name()), draft).is_some() {
            let hash = password_hash(user, index);
            let hash = draft.accept(&user.place, format_args!("the password of {user}"), hash);
            if hash.is_some() {
                let text = "passwords are kept as hashes; if SwiftMQ had them encrypted, set each anew with `apus passwd`";
                draft.remark(&user.place, text);
            }
            let own = user.text("group").filter(|&group| group != PUBLIC);
            let own = own.filter(|group| draft.get(Section::Groups, group).is_some());
            let mut keys = vec![("groups", Value::list(own.into_iter().chain([PUBLIC])))];
            let limit = connections.get(user.text("resource-limit-group").unwrap_or(PUBLIC));
            keys.extend(limit.map(|&limit| ("limits", Value::field("connections", limit))));
            keys.extend(hash.map(|hash| ("password-hash", hash.into())));
            draft.put(Section::Users, user.name(), Value::map(keys), &user.place);
        }
    }
}

fn password_hash(user: &Element, index: usize) -> Result<String, &'static str> {
    let has_host_list = !user.items("host-access-list").is_empty();
    match user.verbatim("password") {
        _ if has_host_list => {
            Err("Apus cannot keep a user to some hosts; to admit it from any, use `apus passwd`")
        }
        None => Err("it is empty; give the user a `password-hash` from `apus passwd`"),
        Some(password) if password.contains("${") => {
            Err("it is a variable; give the user a `password-hash` from `apus passwd`")
        }
        Some(_) if index >= MAX_HASHED_PASSWORDS => Err("there are too many to hash; use `apus passwd`"),
        Some(password) => Ok(hash_password(&Secret(password.into()))),
    }
}

fn add_queue_grants(
    router: &Router<'_>,
    group: &Element,
    composites: &Composites,
    grants: &mut Grants,
    draft: &mut Draft,
) {
    for grant in group.items("queue-grants") {
        let name = router.local(grant.name());
        let (queue, home) = name.split_once('@').map_or((name, None), |(queue, home)| (queue, Some(home)));
        if grant.accept(names::single(queue).and(home.map(names::router).transpose()), draft).is_none() {
            continue;
        }
        let [send, receive, browse] =
            ["send-grant", "receive-grant", "browse-grant"].map(|key| grant.flag(key, true, draft));
        if queue == "swiftmqmgmt" {
            // Whoever may send to this queue manages its router.
            if send {
                grants.add("administer", home.map_or(">".into(), |home| format!(">@{home}")));
            }
        } else if let Some(reached) = composites.get(name) {
            if send {
                reached.iter().for_each(|address| grants.add("send", address));
                draft.note(
                    &grant.place,
                    format!("{group} may now also send to the bindings of `{name}` directly"),
                );
            }
        } else {
            // SwiftMQ serves consumers only on the queue's own router, so these grants gave nothing there.
            let is_here = home.is_none();
            let rights =
                [("send", send), ("receive", receive && is_here), ("browse", browse && !receive && is_here)];
            for (right, _) in rights.into_iter().filter(|&(_, granted)| granted) {
                grants.add(right, format!("queue:{name}"));
            }
        }
    }
}

fn add_topic_grants(group: &Element, grants: &mut Grants, draft: &mut Draft) {
    for grant in group.items("topic-grants") {
        let name = grant.name();
        let checked =
            if name.contains('%') { Err("topics have no LIKE patterns".into()) } else { names::single(name) };
        if grant.accept(checked, draft).is_none() {
            continue;
        }
        let [publish, subscribe, durable] =
            ["publish-grant", "subscribe-grant", "durable-grant"].map(|key| grant.flag(key, true, draft));
        // Looking up what one may use needs no grant.
        if name == "swiftmq.jndi" {
            continue;
        }
        if publish {
            grants.add("send", format!("topic:{name}"));
        }
        // A subscriber got the whole tree below its topic.
        for (right, _) in
            [("receive", subscribe), ("durable", durable)].into_iter().filter(|&(_, granted)| granted)
        {
            grants.add(right, format!("topic:{name}"));
            grants.add(right, format!("topic:{name}.>"));
        }
    }
}
