//! The formats of the `.conf` files.

use apus_message::Kind;

use super::server::{self, Class, End, Property, Refusal, Server};
use super::words::{self, Word};
use crate::commands::import::draft::Draft;
use crate::commands::import::input::{Input, Place};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Main,
    Destinations(Kind),
    Sections(Class),
    Bridges,
    Users,
    Groups,
    Acl,
    Durables,
}

/// What the lines that follow belong to.
#[derive(Default)]
struct Heading {
    name: Option<String>,
    source: Option<End>,
    /// The target on the line before, if it has no selector so far.
    target: Option<End>,
}

pub fn read(format: Format, input: &Input, server: &mut Server, draft: &mut Draft) {
    let mut heading = Heading::default();
    if format == Format::Main {
        server.main = Some(input.place.clone());
    }
    for (place, line) in input.statements() {
        let outcome = match format {
            Format::Main => setting(line, &place, server),
            Format::Destinations(kind) => destination(kind, line, &place, server),
            Format::Sections(class) => section(class, line, &place, &mut heading.name, server),
            Format::Bridges => bridge(line, &place, &mut heading, server),
            Format::Users => user(line, &place, server),
            Format::Groups => group(line, &place, &mut heading.name, server),
            Format::Acl => permission(line, &place, server),
            Format::Durables => words::listed(line).and_then(|words| server.durable(&words, &place)),
        };
        draft.accept(&place, "this line", outcome);
    }
}

fn key_of(line: &str) -> Result<(&str, &str), Refusal> {
    let is_key =
        |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let parts = line.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
    parts.filter(|(key, _)| is_key(key)).ok_or("it is not of the form `key = value`")
}

fn setting(line: &str, place: &Place, server: &mut Server) -> Result<(), Refusal> {
    let (key, value) = key_of(line)?;
    let comment = value.match_indices('#').find(|&(at, _)| at == 0 || value[..at].ends_with([' ', '\t']));
    let value = comment.map_or(value, |(at, _)| &value[..at]).trim().trim_matches('"');
    if !value.is_empty() {
        server.settings.push(Property::new(key, value, place));
    }
    Ok(())
}

fn destination(kind: Kind, line: &str, place: &Place, server: &mut Server) -> Result<(), Refusal> {
    let words = words::listed(line)?;
    let name = words.first().and_then(Word::bare).ok_or("it does not begin with a destination's name")?;
    server.create(Class::Destination(kind), name, &words[1..], place)
}

/// What stands in `[ ]`, and what follows it.
fn bracketed(line: &str) -> Option<Result<(&str, Vec<Word>), Refusal>> {
    let parts = line.strip_prefix('[')?.split_once(']').ok_or("its `[` is never closed");
    Some(parts.and_then(|(name, rest)| Ok((name.trim().trim_matches('"'), words::keyed(rest)?))))
}

fn section(
    class: Class,
    line: &str,
    place: &Place,
    open: &mut Option<String>,
    server: &mut Server,
) -> Result<(), Refusal> {
    if let Some(heading) = bracketed(line) {
        *open = None;
        let (name, words) = heading?;
        server.create(class, name, &words, place)?;
        *open = Some(name.into());
        return Ok(());
    }
    let object = open.as_ref().and_then(|name| server.objects(class).get_mut(name));
    let object = object.ok_or("it follows no valid `[name]`")?;
    let (key, _) = key_of(line)?;
    if ["password", "secret"].iter().any(|secret| key.to_ascii_lowercase().contains(secret)) {
        // A part of its value could pass for a key, which a note would quote.
        object.properties.push(Property::new(key, "(hidden)", place));
    } else {
        object.add(&words::keyed(line)?, place);
    }
    Ok(())
}

fn bridge(line: &str, place: &Place, open: &mut Heading, server: &mut Server) -> Result<(), Refusal> {
    let (source, previous) = (&mut open.source, open.target.take());
    let words = match bracketed(line) {
        Some(heading) => {
            *source = None;
            let (name, rest) = heading?;
            *source = Some(server::end(name).ok_or("a source is `[queue:NAME]` or `[topic:NAME]`")?);
            rest
        }
        None => words::listed(line)?,
    };
    let Some((target, rest)) = words.split_first() else { return Ok(()) };
    let source = source.clone().ok_or("it follows no valid `[queue:NAME]` or `[topic:NAME]`")?;
    // A selector that an editor has wrapped must not leave its target with every message.
    if let Some(previous) = previous.filter(|_| target.is("selector")) {
        server.bridges.remove(&(source.clone(), previous.clone()));
        return server.bridge(source, previous, &Vec::from_iter(&words), place);
    }
    let target = server::kind(&target.text).zip(target.value.clone());
    let target = target.ok_or("a target is `queue=NAME` or `topic=NAME`")?;
    server.bridge(source, target.clone(), &Vec::from_iter(rest), place)?;
    open.target = rest.is_empty().then_some(target);
    Ok(())
}

fn user(line: &str, place: &Place, server: &mut Server) -> Result<(), Refusal> {
    let (name, rest) = line.split_once(':').ok_or("it is not of the form `name:password:description`")?;
    let has_password = rest.split(':').next().is_some_and(|password| !password.trim().is_empty());
    server.users.insert(name.trim().into(), (has_password, place.clone()));
    Ok(())
}

fn group(line: &str, place: &Place, open: &mut Option<String>, server: &mut Server) -> Result<(), Refusal> {
    if let Some((name, _)) = line.split_once(':') {
        let name = open.insert(name.trim().into());
        server.groups.entry(name.clone()).or_insert((Default::default(), place.clone()));
        return Ok(());
    }
    let group = open.as_ref().and_then(|name| server.groups.get_mut(name));
    let (members, _) = group.ok_or("it follows no `group:description`")?;
    members.extend(words::listed(line)?.into_iter().map(|word| word.text));
    Ok(())
}

fn permission(line: &str, place: &Place, server: &mut Server) -> Result<(), Refusal> {
    const FORM: Refusal =
        "it is not of the form `QUEUE=name USER=name PERM=rights`, or with TOPIC, ADMIN or GROUP";
    let words = words::listed(line)?;
    let [subject, holder, first, more @ ..] = &words[..] else { return Err(FORM) };
    let on = match subject.is("admin") {
        true => None,
        false => Some(server::kind(&subject.text).zip(subject.value.clone()).ok_or(FORM)?),
    };
    let holder = server.holder(holder)?;
    let first = first.value.as_ref().filter(|_| first.is("perm")).ok_or(FORM)?;
    for word in more.iter().map(|word| &word.text).chain([first]) {
        for right in server::rights(on.as_ref(), word) {
            server.permissions.insert((holder.clone(), on.clone(), right), place.clone());
        }
    }
    Ok(())
}
