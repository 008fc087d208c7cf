//! The users that a new network has: the routers' file of them, and what a client needs to log in.

use std::path::Path;

use apus_kernel::Secret;
use apus_swiftlet_auth::hash_password;
use ring::rand::SystemRandom;

use super::advice::quoted;
use super::files::Folder;
use super::network::Site;
use crate::commands::Outcome;

/// Each is the only member of the group of its name.
pub const NAMES: [&str; 3] = ["admin", "app", "monitor"];

const HEAD: &str = "\
# Who may log in, and do what. `apus passwd` makes a hash, and a reload applies a change.
auth:
  users:
";

const GROUPS: &str = r#"  groups:
    # Everything, on every router.
    admin:
      administer: [">@*"]
      send: [">@*"]
      receive: [">@*"]
      durable: [">@*"]
      create: [">@*"]
      lookup: [">@*"]
    # Every queue and topic, and no management. Narrow it to names such as "queue:orders@*".
    app:
      send: [">@*"]
      receive: [">@*"]
      durable: [">@*"]
    # Reports and /metrics, and no messages.
    monitor:
      monitor: [">@*"]
"#;

pub fn random_hex<const BYTES: usize>() -> Outcome<String> {
    let random = ring::rand::generate::<[u8; BYTES]>(&SystemRandom::new()).map(|random| random.expose());
    let bytes = random.map_err(|_| "the system gives no random numbers")?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Puts the passwords into `logins`, which is to be at `path`, and returns the routers' `users.yaml`.
pub fn create(logins: &mut Folder, path: &Path, site: &Site) -> Outcome<String> {
    let mut users = String::from(HEAD);
    for name in NAMES {
        let password = Secret(random_hex::<16>()?);
        let hash = hash_password(&password);
        users += &format!("    {name}:\n      password-hash: \"{hash}\"\n      groups: [{name}]\n");
        let file = format!("{name}.password");
        let variables = [
            ("APUS_URL", quoted(site.host.url("https", site.ports().grpc))),
            ("APUS_CA", quoted(path.join("ca.pem").display())),
            ("APUS_USER", name.into()),
            ("APUS_PASSWORD_FILE", quoted(path.join(&file).display())),
        ];
        let script: String =
            variables.iter().map(|(name, value)| format!("export {name}={value}\n")).collect();
        logins.public(format!("{name}.env"), script);
        logins.secret(file, password.0 + "\n");
    }
    Ok(users + GROUPS)
}
