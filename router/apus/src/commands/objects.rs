//! `apus create`, `apus delete` and `apus show objects`.

use apus::ObjectKind;
use apus_client::Client;
use apus_client::admin::{CreateObjectRequest, DeleteObjectRequest, ListObjectsRequest, Object};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::error::ErrorKind;
use serde_json::{Map, Value, json};

use super::connect::Manage;
use super::report::Report;
use super::{Outcome, output, passwd};

const EXAMPLES: &str = "\
Examples:
  apus create queue orders max-messages=100000
  apus create route ServerB url=http://serverB:4100
  apus create bridge 'topic:sales.>' to=queue:audit 'selector=amount > 100'
  apus create alias mailqueue to=mailout@hq --router shop1
  apus create user till groups=shop --ask-password";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Create {
    #[arg(value_parser = kinds())]
    kind: String,
    /// For a bridge, its source
    name: String,
    /// Its keys, as in the file. `a.b=c` is a key under a key, and a value in [ ] or { } is YAML
    #[arg(value_name = "KEY=VALUE")]
    settings: Vec<String>,
    /// Ask for its `password`, or read that from standard input
    #[arg(long)]
    ask_password: bool,
    #[command(flatten)]
    connect: Manage,
}

#[derive(clap::Args)]
pub struct Delete {
    /// As for `apus create`
    kind: String,
    name: String,
    /// Also discard the messages of a queue, or of a topic's subscriptions
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    connect: Manage,
}

fn kinds() -> PossibleValuesParser {
    let value = |kind: &ObjectKind| {
        PossibleValue::new(kind.name).help(format!("An entry of `{}`", kind.path.join(".")))
    };
    PossibleValuesParser::new(ObjectKind::ALL.iter().map(value))
}

/// The errors quote no value, which may be a secret.
fn parse_settings(arguments: &[String]) -> Result<Map<String, Value>, String> {
    let mut settings = Map::new();
    for (position, argument) in (1..).zip(arguments) {
        let (key, text) = argument.split_once('=').ok_or_else(|| {
            format!("setting {position} has no `=`; write KEY=VALUE, in quotes if it has spaces")
        })?;
        let (key, text) = (key.trim(), text.trim());
        if key == "password" {
            return Err("other users of this machine can read a command line; use --ask-password".into());
        }
        let value = match text.starts_with(['[', '{']) {
            true => apus::value_from_yaml(text).map_err(|error| format!("the value of `{key}`: {error}"))?,
            false => text.into(),
        };
        // Only at the first dot, since the names under a key may have their own.
        let (place, last) = match key.split_once('.') {
            Some((outer, inner)) => (settings.entry(outer).or_insert(json!({})).as_object_mut(), inner),
            None => (Some(&mut settings), key),
        };
        if place.is_none_or(|place| place.insert(last.into(), value).is_some()) {
            return Err(format!("`{key}` is given twice"));
        }
    }
    Ok(settings)
}

/// A queue's name may say which router it is on.
fn at_home(connect: &Manage, kind: &str, name: String) -> Outcome<(Client, String)> {
    match name.rsplit_once('@').filter(|_| kind == "queue") {
        Some((name, home)) => Ok((connect.client_for(Some(&home.parse()?))?, name.into())),
        None => Ok((connect.client()?, name)),
    }
}

pub async fn create(Create { kind, name, settings, ask_password, connect }: Create) -> Outcome {
    let mut settings = parse_settings(&settings).unwrap_or_else(|problem| {
        clap::Error::raw(ErrorKind::InvalidValue, output::printable(&problem) + "\n").exit()
    });
    if ask_password {
        let password = passwd::ask()?;
        // A user's password need not leave this machine.
        let (key, value) = match kind.as_str() {
            "user" => ("password-hash", apus_swiftlet_auth::hash_password(&password)),
            _ => ("password", password.0),
        };
        settings.insert(key.into(), value.into());
    }
    let created = format!("created {kind} {name}");
    let (client, name) = at_home(&connect, &kind, name)?;
    let object = Object { kind, name, settings: Value::from(settings).to_string(), ..Object::default() };
    client.admin(CreateObjectRequest { object: Some(object) }).await?;
    output::note(created);
    Ok(())
}

pub async fn delete(Delete { kind, name, force, connect }: Delete) -> Outcome {
    let deleted = format!("deleted {kind} {name}");
    let (client, name) = at_home(&connect, &kind, name)?;
    match client.admin(DeleteObjectRequest { kind, name, force }).await?.purged {
        0 => output::note(deleted),
        purged => output::note(format!("{deleted}, and discarded {purged} messages")),
    }
    Ok(())
}

/// A value that the router gives in JSON: as it is for a table, and as part of the structure for scripts.
pub fn embedded(text: Option<String>, json: bool) -> Value {
    match text {
        Some(text) if json => serde_json::from_str(&text).unwrap_or(text.into()),
        text => text.into(),
    }
}

pub async fn report(client: &Client, json: bool) -> Outcome<Report> {
    let row = |it: Object| {
        [
            json!(it.kind),
            json!(it.name),
            json!(it.owner),
            embedded(Some(it.settings), json),
            json!(it.problem),
        ]
    };
    let rows = client.admin(ListObjectsRequest {}).await?.objects.into_iter().map(row).collect();
    Ok(Report::new(["kind", "name", "owner", "settings", "problem"], rows, |row| row))
}
