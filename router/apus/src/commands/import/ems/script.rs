//! Scripts for tibemsadmin, played against the server as it stands so far.

use super::server::{self, Class, Object, Property, Refusal, Server};
use super::words::{self, Word};
use crate::commands::import::draft::Draft;
use crate::commands::import::input::{Input, Place};

const UNKNOWN: Refusal = "it is no admin command that defines something in Apus";
const INCOMPLETE: Refusal = "the command lacks a part";

/// These define nothing. `y` and `yes` answer a question of the tool.
const INERT: [&str; 19] = [
    "autocommit",
    "commit",
    "compact",
    "disconnect",
    "echo",
    "exit",
    "help",
    "info",
    "purge",
    "q",
    "quit",
    "rotatelog",
    "show",
    "showacl",
    "time",
    "timeout",
    "whoami",
    "y",
    "yes",
];

/// Whether it defines anything that a server has.
pub fn is_script(input: &Input) -> bool {
    const VERBS: [&str; 7] = ["create", "addprop", "setprop", "removeprop", "delete", "grant", "set"];
    const NOUNS: [&str; 11] = [
        "queue", "topic", "route", "factory", "bridge", "jndiname", "durable", "user", "group", "admin",
        "server",
    ];
    input.statements().any(|(_, line)| {
        let (verb, noun) = command(line);
        VERBS.contains(&verb.as_str()) && NOUNS.contains(&noun.as_str())
    })
}

fn command(line: &str) -> (String, String) {
    let mut words = line.split_whitespace().map(str::to_ascii_lowercase);
    (words.next().unwrap_or_default(), words.next().unwrap_or_default())
}

pub fn read(input: &Input, server: &mut Server, draft: &mut Draft) {
    let mut is_connected = false;
    for (place, line) in input.statements() {
        let (verb, noun) = command(line);
        if verb == "connect" {
            if std::mem::replace(&mut is_connected, true) {
                draft.note(
                    &place,
                    "what follows this `connect` is taken for the same server; split the script if not",
                );
            }
        } else if !INERT.contains(&verb.as_str()) {
            let outcome = play(&verb, &noun, line, &place, server);
            draft.accept(&place, "this line", outcome);
        }
    }
}

fn play(verb: &str, noun: &str, line: &str, place: &Place, server: &mut Server) -> Result<(), Refusal> {
    let has_urls = matches!(noun, "route" | "factory" | "server") && verb != "removeprop";
    let words = if has_urls { words::keyed(line) } else { words::listed(line) }?;
    let arguments = words.get(2..).unwrap_or_default();
    let class = match noun {
        "route" => Some(Class::Route),
        "factory" => Some(Class::Factory),
        _ => server::kind(noun).map(Class::Destination),
    };
    match (verb, noun, class) {
        ("create" | "delete" | "addprop" | "setprop" | "removeprop", _, Some(class)) => {
            change_object(verb, class, arguments, place, server)
        }
        ("create" | "delete", "bridge", _) => change_bridge(verb, arguments, place, server),
        ("grant" | "revoke", "queue" | "topic" | "admin", _) => {
            change_rights(verb, noun, arguments, place, server)
        }
        ("create", "durable", _) => server.durable(arguments, place),
        ("set", "server", _) => {
            for word in arguments {
                let value = word.value.as_deref().ok_or(INCOMPLETE)?;
                server.settings.push(Property::new(&word.text, value, place));
            }
            Ok(())
        }
        _ => change_named(verb, noun, arguments, place, server),
    }
}

fn change_object(
    verb: &str,
    class: Class,
    arguments: &[Word],
    place: &Place,
    server: &mut Server,
) -> Result<(), Refusal> {
    let name = arguments.first().and_then(Word::bare).ok_or(INCOMPLETE)?;
    let mut properties = arguments[1..].to_vec();
    if let Some(first) = properties.first_mut().filter(|word| class == Class::Factory && word.value.is_none())
        && verb == "create"
    {
        first.value = Some(std::mem::replace(&mut first.text, "type".into()));
    }
    let (key, home) = server::split_home(class, name);
    match verb {
        "create" => server.create(class, name, &properties, place)?,
        "delete" => _ = server.objects(class).remove(key),
        "removeprop" => {
            let object = server.objects(class).get_mut(key).ok_or("nothing of that name is defined")?;
            properties.iter().for_each(|word| object.remove(word));
        }
        _ => {
            // A script may change what the server had before it, such as its standard factories.
            let new = || Object { home: home.map(String::from), ..Object::new(place) };
            let object = server.objects(class).entry(key.into()).or_insert_with(new);
            if verb == "setprop" {
                let is_fixed = |key: &str| ["url", "type", "zone_name", "zone_type"].contains(&key);
                object.properties.retain(|property| is_fixed(&property.key));
            }
            object.add(&properties, place);
        }
    }
    Ok(())
}

fn change_bridge(verb: &str, arguments: &[Word], place: &Place, server: &mut Server) -> Result<(), Refusal> {
    let end = |key| {
        let end =
            arguments.iter().find(|word| word.is(key)).and_then(|word| server::end(word.value.as_ref()?));
        end.ok_or("a bridge needs source=TYPE:NAME and target=TYPE:NAME, where TYPE is queue or topic")
    };
    let (source, target) = (end("source")?, end("target")?);
    if verb == "delete" {
        server.bridges.remove(&(source, target));
        return Ok(());
    }
    let rest: Vec<&Word> = arguments.iter().filter(|word| !word.is("source") && !word.is("target")).collect();
    server.bridge(source, target, &rest, place)
}

fn change_rights(
    verb: &str,
    noun: &str,
    arguments: &[Word],
    place: &Place,
    server: &mut Server,
) -> Result<(), Refusal> {
    let (on, rest) = match (server::kind(noun), arguments) {
        (Some(kind), [name, rest @ ..]) => (Some((kind, name.text.clone())), rest),
        _ => (None, arguments),
    };
    let (holder, words) = rest.split_first().filter(|(_, words)| !words.is_empty()).ok_or(INCOMPLETE)?;
    let holder = server.holder(holder)?;
    for right in words.iter().flat_map(|word| server::rights(on.as_ref(), &word.text)) {
        if verb == "grant" {
            server.permissions.insert((holder.clone(), on.clone(), right), place.clone());
        } else if right == "*" || right == "all" {
            server
                .permissions
                .retain(|(its_holder, its_subject, _), _| (its_holder, its_subject) != (&holder, &on));
        } else {
            server.permissions.remove(&(holder.clone(), on.clone(), right));
        }
    }
    Ok(())
}

/// Users, groups, JNDI names and durables.
fn change_named(
    verb: &str,
    noun: &str,
    arguments: &[Word],
    place: &Place,
    server: &mut Server,
) -> Result<(), Refusal> {
    let name = arguments.first().and_then(Word::bare).ok_or(UNKNOWN)?;
    let rest = &arguments[1..];
    match (verb, noun) {
        ("create", "user") => {
            let has_password = rest.iter().any(|word| word.is("password"));
            server.users.insert(name.into(), (has_password, place.clone()));
        }
        ("set", "password") => {
            server.users.entry(name.into()).or_insert((false, place.clone())).0 = !rest.is_empty();
        }
        ("create", "group") | ("add", "member") => {
            let (members, _) =
                server.groups.entry(name.into()).or_insert((Default::default(), place.clone()));
            members.extend(rest.iter().filter(|_| verb == "add").map(|word| word.text.clone()));
        }
        ("remove", "member") => {
            let (members, _) = server.groups.get_mut(name).ok_or("no group of that name is defined")?;
            members.retain(|member| rest.iter().all(|word| word.text != *member));
        }
        ("create", "jndiname") => {
            let [kind, target] = rest else { return Err(INCOMPLETE) };
            server
                .jndi_names
                .insert(name.into(), (server::kind(&kind.text), target.text.clone(), place.clone()));
        }
        ("delete", "user") => _ = server.users.remove(name),
        ("delete", "group") => _ = server.groups.remove(name),
        ("delete", "jndiname") => _ = server.jndi_names.remove(name),
        ("delete", "durable") => server.durables.retain(|(durable, _), _| durable != name),
        _ => return Err(UNKNOWN),
    }
    Ok(())
}
