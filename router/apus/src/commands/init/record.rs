//! The folder `authority`: what it takes to add a router later. Each router has a file of its own there,
//! so that adding one rewrites nothing.

use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::certificates::Authority;
use super::files::{Folder, Writing};
use super::network::{Network, Site, Topology};
use crate::commands::Outcome;

pub const LAYOUT: &str = "network.yaml";
const ROUTERS: &str = "routers";

pub struct Record {
    pub network: Network,
    pub authority: Authority,
    /// The `users.yaml` that each new router gets.
    pub users: String,
}

fn read(file: &Path) -> Outcome<String> {
    let text =
        fs::read_to_string(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn parse<T: DeserializeOwned>(file: &Path) -> Outcome<T> {
    Ok(serde_yaml::from_str(&read(file)?).map_err(|error| format!("{}: {error}", file.display()))?)
}

impl Record {
    pub fn load(folder: &Path) -> Outcome<Self> {
        let layout = parse(&folder.join(LAYOUT))?;
        let routers = folder.join(ROUTERS);
        let mut sites = Vec::<Site>::new();
        for entry in
            fs::read_dir(&routers).map_err(|error| format!("cannot read {}: {error}", routers.display()))?
        {
            let file = entry?.path();
            if file.extension().is_some_and(|extension| extension == "yaml") {
                sites.push(parse(&file)?);
            }
        }
        sites.sort_by_key(|site| site.number);
        let network = Network { layout, sites };
        if network.layout.topology == Topology::Hub && network.sites.first().is_none_or(|hub| hub.number != 1)
        {
            return Err(format!("{} lacks the file of the hub; restore it", routers.display()).into());
        }
        let authority = Authority::from_pem(read(&folder.join("ca.pem"))?, &read(&folder.join("ca.key"))?)
            .map_err(|error| format!("{}: {error}", folder.display()))?;
        Ok(Self { network, authority, users: read(&folder.join("users.yaml"))? })
    }

    /// Without its routers.
    pub fn create(&self, writing: &mut Writing, path: &Path) -> Outcome {
        let mut folder = Folder::default();
        folder.public(LAYOUT, serde_yaml::to_string(&self.network.layout)?);
        folder.public("ca.pem", &self.authority.certificate);
        folder.secret("ca.key", self.authority.key());
        folder.secret("users.yaml", &self.users);
        writing.new_folder(path, folder)?;
        writing.new_folder(&path.join(ROUTERS), Folder::default())
    }

    pub fn note_site(writing: &mut Writing, path: &Path, site: &Site) -> Outcome {
        let mut folder = Folder::default();
        folder.public(format!("{}.yaml", site.name), serde_yaml::to_string(site)?);
        writing.add_files(&path.join(ROUTERS), folder)
    }
}
