//! TIBCO EMS. Files and scripts build up one `Server`, which is then rewritten.

mod access;
mod bridges;
mod conf;
mod destinations;
mod factories;
mod files;
mod properties;
mod routes;
mod script;
mod server;
mod settings;
mod url;
mod words;

use std::path::PathBuf;

use self::destinations::Destinations;
use self::settings::Settings;
use super::Options;
use super::draft::{Draft, Section};
use super::input::Place;

const NO_COUNTERPART: &str = "Apus has no such setting";

pub fn import(paths: &[PathBuf], options: &Options, draft: &mut Draft) -> Result<(), String> {
    let place = Place::whole(paths.first().ok_or("name the directory of an EMS server")?);
    let server = files::read(paths, draft)?;
    let settings = Settings::import(&server, options, &place, draft)?;
    // EMS routes a destination only if it says so.
    draft.put(Section::Top, "global", false, &place);
    let destinations = Destinations::import(&server, &settings.name, draft);
    bridges::import(&server, &destinations, draft);
    routes::import(&server, &settings, draft);
    factories::import(&server, &settings, draft);
    access::import(&server, &settings, &destinations, draft);
    Ok(())
}
