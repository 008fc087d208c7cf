//! `apus init`: the configurations, certificates and passwords of a secured network.

mod advice;
mod certificates;
mod configuration;
mod files;
mod host;
mod network;
mod record;
mod users;

use std::path::{Path, PathBuf};

use apus::Config;
use clap::builder::NonEmptyStringValueParser;

use self::certificates::Authority;
use self::files::{Folder, Writing};
use self::network::{Layout, MAX_PORT_OFFSET, Network, Site, Topology, Wish};
use self::record::Record;
use super::{Outcome, output};

/// The folders beside the routers' own.
const AUTHORITY: &str = "authority";
const LOGINS: &str = "logins";
const RENEWED: &str = "renewed";

const EXAMPLES: &str = "\
Examples:
  apus init hq shop1 shop2                     three routers on this machine
  apus init hq=hq.example.org shop1=10.1.0.5   two sites
  apus init --add shop2=10.2.0.5               one more, while the others run";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The routers, each with the DNS name or address by which it is reached. Without one: localhost
    #[arg(required = true, value_name = "NAME[=HOST]")]
    routers: Vec<Wish>,
    /// Where the network's folders are. Nothing there is overwritten
    #[arg(long, value_name = "DIR", default_value = "apus-network")]
    dir: PathBuf,
    /// Who dials whom
    #[arg(long, default_value = "hub")]
    topology: Topology,
    /// Keep each router's data in DIR/NAME instead of its folder. For systemd and containers: /var/lib/apus
    #[arg(long, value_name = "DIR", value_parser = NonEmptyStringValueParser::new())]
    data_dir: Option<String>,
    /// Add this to every port
    #[arg(long, value_name = "N", default_value = "0")]
    #[arg(value_parser = clap::value_parser!(u16).range(..=i64::from(MAX_PORT_OFFSET)))]
    port_offset: u16,
    /// Add these routers to the network in --dir. The others need no change
    #[arg(long, conflicts_with_all = ["topology", "data_dir", "port_offset"])]
    add: bool,
    /// Make new keys and certificates for these routers of the network in --dir
    #[arg(long, conflicts_with_all = ["topology", "data_dir", "port_offset", "add"])]
    renew: bool,
}

pub fn execute(arguments: &Arguments) -> Outcome {
    let directory = arguments.dir.as_path();
    let exists = directory.join(AUTHORITY).join(record::LAYOUT).exists();
    let shown = directory.display();
    let mut writing = Writing::default();
    let advice = match (exists, arguments.add || arguments.renew) {
        (false, false) => create(&mut writing, arguments)?,
        (true, true) if arguments.add => add(&mut writing, directory, &arguments.routers)?,
        (true, true) => renew(&mut writing, directory, &arguments.routers)?,
        (true, false) => {
            return Err(
                format!("{shown} holds a network; extend it with --add, or choose another --dir").into()
            );
        }
        (false, true) => {
            return Err(format!("{shown} holds no network; give the --dir that has its `{AUTHORITY}`").into());
        }
    };
    writing.keep();
    output::result(advice)
}

fn create(writing: &mut Writing, arguments: &Arguments) -> Outcome<String> {
    let Arguments { dir, topology, port_offset, .. } = arguments;
    let layout =
        Layout { topology: *topology, port_offset: *port_offset, data_dir: arguments.data_dir.clone() };
    let mut network = Network { layout, sites: Vec::new() };
    let sites = network.add(&arguments.routers)?;
    let authority = Authority::create()?;
    let mut logins = Folder::default();
    logins.public("ca.pem", &authority.certificate);
    let users = users::create(&mut logins, &std::path::absolute(dir.join(LOGINS))?, network.first())?;
    let record = Record { network, authority, users };

    writing.ensure_directory(dir)?;
    record.create(writing, &dir.join(AUTHORITY))?;
    writing.new_folder(&dir.join(LOGINS), logins)?;
    sites.iter().try_for_each(|site| write_router(writing, dir, &record, site))?;
    Ok(advice::after_creating(dir, &record.network))
}

fn add(writing: &mut Writing, directory: &Path, wishes: &[Wish]) -> Outcome<String> {
    let mut record = Record::load(&directory.join(AUTHORITY))?;
    let sites = record.network.add(wishes)?;
    sites.iter().try_for_each(|site| write_router(writing, directory, &record, site))?;
    Ok(advice::after_adding(directory, &record.network, &sites))
}

fn write_router(writing: &mut Writing, directory: &Path, record: &Record, site: &Site) -> Outcome {
    let issued = record.authority.issue(site)?;
    let mut folder = Folder::default();
    folder.public("apus.yaml", configuration::write(&record.network, site));
    folder.public("ca.pem", &record.authority.certificate);
    folder.public("router.pem", issued.certificate);
    folder.secret("router.key", issued.key);
    folder.secret("users.yaml", &record.users);
    let path = directory.join(site.name.as_str());
    writing.new_folder(&path, folder)?;
    Record::note_site(writing, &directory.join(AUTHORITY), site)?;
    // The record may have been edited, and a mistake in it should show here rather than at the site.
    Config::load(&path.join("apus.yaml")).map_err(|error| {
        format!("`{}` would not start; check {}: {error}", site.name, directory.join(AUTHORITY).display())
    })?;
    Ok(())
}

fn renew(writing: &mut Writing, directory: &Path, wishes: &[Wish]) -> Outcome<String> {
    let record = Record::load(&directory.join(AUTHORITY))?;
    writing.ensure_directory(&directory.join(RENEWED))?;
    let mut advice = String::new();
    for Wish { name, host } in wishes {
        let site = record.network.sites.iter().find(|site| site.name == *name);
        let site = site.ok_or_else(|| format!("{} has no router `{name}`", directory.display()))?;
        if host.as_ref().is_some_and(|host| *host != site.host) {
            let file = directory.join(format!("{AUTHORITY}/routers/{name}.yaml"));
            return Err(format!("`{name}` is at {}; to move it, edit {}", site.host, file.display()).into());
        }
        let issued = record.authority.issue(site)?;
        let path = directory.join(RENEWED).join(format!("{name}-{}", issued.last_day));
        let mut folder = Folder::default();
        folder.public("router.pem", issued.certificate);
        folder.secret("router.key", issued.key);
        writing.new_folder(&path, folder)?;
        advice += &format!("Wrote {}, valid until {}.\n", path.display(), issued.last_day);
    }
    Ok(advice + "\nCopy router.pem and router.key over those in the router's folder, and reload it.")
}
