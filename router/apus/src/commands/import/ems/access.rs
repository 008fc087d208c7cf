//! Users, groups and permissions. EMS checks permissions only on `secure` destinations, and Apus on all, so
//! one group is granted all the others.

use std::collections::{BTreeMap, BTreeSet};

use apus_message::{Kind, PatternMap, TopicPattern};

use super::destinations::{self, Destinations};
use super::server::{End, Holder, Server};
use super::settings::Settings;
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::grants::{Grants, check_user_name};
use crate::commands::import::input::Place;
use crate::commands::import::names;
use crate::commands::import::yaml::Value;

/// No group of EMS has a colon in its name.
const UNSECURED: &str = "ems:unsecured";
const EVERYBODY: &str = "all";
const ADMINISTRATORS: &str = "$admin";
const ANONYMOUS: &str = "anonymous";

type Groups = BTreeMap<String, (Grants, Place)>;

pub fn import(server: &Server, settings: &Settings, destinations: &Destinations, draft: &mut Draft) {
    let Some(place) = &settings.authorization else { return note_unused(server, draft) };
    let mut groups = Groups::new();
    groups.insert(UNSECURED.into(), (unsecured(server, destinations, place, draft), place.clone()));
    groups.insert(ADMINISTRATORS.into(), (Grants::of(&["administer"], ">"), place.clone()));
    for ((holder, on, right), place) in &server.permissions {
        let granted = group_of(holder, server).and_then(|group| {
            let (grants, _) = groups.entry(group).or_insert((Grants::default(), place.clone()));
            grant(on.as_ref(), right, destinations, grants)
        });
        if draft.accept(place, format_args!("the permission `{right}`"), granted).is_some()
            && right == "use_durable"
        {
            draft.note(place, "`use_durable` now also permits making a durable subscription");
        }
    }

    let mut memberships =
        BTreeMap::<&str, BTreeSet<&str>>::from([("admin", BTreeSet::from([ADMINISTRATORS]))]);
    for (group, (members, place)) in &server.groups {
        for member in members {
            memberships.entry(member).or_default().insert(group);
            if !server.users.contains_key(member) && !server.routes.contains_key(member) {
                draft.leave_out(
                    place,
                    format!("member `{member}` of group `{group}`"),
                    "there is no such user",
                );
            }
        }
        if draft.accept(place, format_args!("group `{group}`"), names::key(group)).is_some() {
            groups.entry(group.clone()).or_insert((Grants::default(), place.clone()));
        }
    }
    let groups_of = |name: &str| {
        let own = format!("user:{name}");
        let joined = memberships.get(name).into_iter().flatten().copied().filter(|&group| group != EVERYBODY);
        let all =
            joined.chain([own.as_str(), EVERYBODY, UNSECURED]).filter(|&group| groups.contains_key(group));
        Value::field("groups", Value::list(all))
    };
    import_users(server, settings, &groups_of, draft);
    if settings.routes {
        import_routers(server, &groups_of, place, draft);
    }
    for (name, (grants, place)) in groups {
        draft.put(Section::Groups, &name, grants, &place);
    }
}

fn note_unused(server: &Server, draft: &mut Draft) {
    const REASON: &str = "nothing enables `authorization`, so EMS checked no client's login or permissions";
    let users = server.users.values().map(|(_, place)| place).min();
    let groups = server.groups.values().map(|(_, place)| place).min();
    let secure =
        server.queues.values().chain(server.topics.values()).filter_map(|object| object.get("secure"));
    let secure = secure.map(|property| &property.place).min();
    let permissions = server.permissions.values().min();
    for (what, place) in
        [("user", users), ("group", groups), ("permission", permissions), ("`secure`", secure)]
    {
        if let Some(place) = place {
            draft.leave_out(place, format!("every {what}"), REASON);
        }
    }
}

/// A user's own permissions become a group of one.
fn group_of(holder: &Holder, server: &Server) -> Result<String, String> {
    let is_predefined = |group: &str| [EVERYBODY, ADMINISTRATORS].contains(&group);
    let group = match holder {
        Holder::User(name) if server.users.contains_key(name) || server.routes.contains_key(name) => {
            format!("user:{name}")
        }
        Holder::Group(name) if server.groups.contains_key(name) || is_predefined(name) => name.clone(),
        Holder::User(name) | Holder::Group(name) => return Err(format!("`{name}` is defined nowhere")),
    };
    names::key(&group).map(|()| group)
}

fn grant(
    on: Option<&End>,
    right: &str,
    destinations: &Destinations,
    grants: &mut Grants,
) -> Result<(), String> {
    let Some((kind, name)) = on else {
        let right = match right {
            "all" => "administer",
            "view-all" => "monitor",
            _ => {
                return Err(
                    "of an administrator's permissions, only `all` and `view-all` have counterparts".into()
                );
            }
        };
        grants.add(right, ">");
        return Ok(());
    };
    let rights: &[&str] = match (kind, right) {
        (Kind::Queue, "send") | (Kind::Topic, "publish") => &["send"],
        (Kind::Queue, "receive") | (Kind::Topic, "subscribe") => &["receive"],
        (Kind::Queue, "browse") => &["browse"],
        (Kind::Topic, "durable" | "use_durable") => &["receive", "durable"],
        _ => return Err(format!("Apus has no such grant on a {kind}")),
    };
    add(rights, *kind, &destinations::pattern(name)?, destinations, grants);
    Ok(())
}

fn add(
    rights: &[&'static str],
    kind: Kind,
    name: &TopicPattern,
    destinations: &Destinations,
    grants: &mut Grants,
) {
    let mut addresses = vec![destinations.address(kind, name)];
    if kind == Kind::Queue && name.has_wildcard() {
        // A grant goes by where an alias leads.
        let routed = destinations.routed.keys().filter(|queue| name.covers(queue.as_str()));
        addresses.extend(routed.map(|queue| destinations.address(kind, queue)));
    }
    for (right, address) in
        rights.iter().flat_map(|right| addresses.iter().map(move |address| (right, address)))
    {
        grants.add(right, address);
    }
    // In EMS, whoever may use a dynamic queue makes it.
    if kind == Kind::Queue && (name.has_wildcard() || destinations.entries(kind).get(name).is_none()) {
        grants.add("create", &addresses[0]);
    }
}

fn unsecured(server: &Server, destinations: &Destinations, whole: &Place, draft: &mut Draft) -> Grants {
    let mut grants = Grants::default();
    for (kind, objects, rights) in [
        (Kind::Queue, &server.queues, &["send", "receive"][..]),
        (Kind::Topic, &server.topics, &["send", "receive", "durable"]),
    ] {
        let entries = destinations.entries(kind);
        let secure: PatternMap<()> =
            entries.iter().filter(|(_, own)| own.secure).map(|(name, _)| (name.clone(), ())).collect();
        for (name, _) in entries.iter().filter(|(name, _)| secure.covering(name).is_empty()) {
            if secure.overlaps(name) {
                let place = objects.get(name.as_str()).map_or(whole, |object| &object.place);
                let reason =
                    "a grant has no exceptions, and it would open secure ones too; grant them by name";
                draft.leave_out(place, format!("everybody's use of unlisted {kind}s below `{name}`"), reason);
            } else if entries
                .covering(name)
                .iter()
                .all(|(parent, _)| *parent == name || secure.overlaps(parent))
            {
                add(rights, kind, name, destinations, &mut grants);
            }
        }
    }
    grants
}

fn import_users(server: &Server, settings: &Settings, groups_of: &dyn Fn(&str) -> Value, draft: &mut Draft) {
    for (name, (has_password, place)) in &server.users {
        // Servers log in to each other as users.
        let is_server = *name == settings.name || (settings.routes && server.routes.contains_key(name));
        if is_server || draft.accept(place, format_args!("user `{name}`"), check_user_name(name)).is_none() {
            continue;
        }
        if name == ANONYMOUS && !has_password {
            draft.put(Section::Auth, "anonymous-user", ANONYMOUS, place);
            draft.put(Section::Users, name, Value::field("groups", Value::list([UNSECURED])), place);
        } else {
            draft.put(Section::Users, name, groups_of(name), place);
            draft.note(
                place,
                format!("user `{name}` cannot log in until it has a `password-hash` from `apus passwd`"),
            );
        }
    }
}

fn import_routers(server: &Server, groups_of: &dyn Fn(&str) -> Value, place: &Place, draft: &mut Draft) {
    for (name, route) in server.routes.iter().filter(|(name, _)| names::router(name).is_ok()) {
        draft.put(Section::Routers, name, groups_of(name), &route.place);
        draft.put(Section::Routers, name, Value::field("speaks-for", Value::list(["*"])), &route.place);
    }
    // Grants go by the router where a message began, which may be further away.
    draft.put(Section::Routers, "*", Value::field("groups", Value::list([UNSECURED])), place);
    let text = "no link comes up until both its routers have the same `secret` under `auth.routers`, or certificates; \
                a server that dials this one is among the users, so move it there";
    draft.note(place, text);
}
