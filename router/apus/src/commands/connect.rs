//! The options by which client commands find their router, and log in.

use apus_client::{Client, Notice, RouterUrl, Security};
use apus_kernel::Secret;
use apus_message::RouterName;
use std::path::{Path, PathBuf};

use super::Outcome;
use super::output::note;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connect {
    /// The router's gRPC listener
    #[arg(long, env = "APUS_URL", default_value = "http://127.0.0.1:4001")]
    url: RouterUrl,
    /// Log in as this user, with the password in APUS_PASSWORD or --password-file
    #[arg(long, env = "APUS_USER")]
    user: Option<String>,
    #[arg(long, env = "APUS_PASSWORD_FILE", value_name = "FILE", requires = "user")]
    password_file: Option<PathBuf>,
    /// Who vouches for the router, in place of the system's authorities
    #[arg(long, env = "APUS_CA", value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Log in by this certificate
    #[arg(long, env = "APUS_CERT", value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, env = "APUS_KEY", value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

/// For the commands of the admin API.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Manage {
    /// Manage this router, over the routes of the one at --url
    #[arg(id = "managed_router", long = "router", value_name = "NAME")]
    router: Option<RouterName>,
    #[command(flatten)]
    connect: Connect,
}

impl Manage {
    pub fn client(&self) -> Outcome<Client> {
        self.client_for(None)
    }

    /// `home` is the router that an address names.
    pub fn client_for(&self, home: Option<&RouterName>) -> Outcome<Client> {
        if let Some((home, other)) = home.zip(self.router.as_ref()).filter(|(home, other)| home != other) {
            return Err(format!("the address names router `{home}`, and --router names `{other}`").into());
        }
        let router = home.or(self.router.as_ref()).into_iter();
        Ok(router.fold(self.connect.client()?, |client, router| client.managing(router.as_str())))
    }
}

fn pem(file: &Path) -> Outcome<Vec<u8>> {
    Ok(Secret::read(file)?.0.into())
}

impl Connect {
    /// No password is taken from the command line, which other users of the machine can read.
    pub fn password_login(&self) -> Outcome<Option<(String, String)>> {
        let Some(user) = &self.user else { return Ok(None) };
        let password = match &self.password_file {
            Some(file) => Secret::read(file)?.0,
            None => {
                std::env::var("APUS_PASSWORD").map_err(|_| "--user needs APUS_PASSWORD or --password-file")?
            }
        };
        Ok(Some((user.into(), password)))
    }

    fn security(&self) -> Outcome<Security> {
        let [ca, cert, key] =
            [&self.ca, &self.cert, &self.key].map(|file| file.as_deref().map(pem).transpose());
        Ok(Security { login: self.password_login()?, ca: ca?, certificate: cert?.zip(key?) })
    }

    pub fn client(&self) -> Outcome<Client> {
        self.client_at(&self.url)
    }

    pub fn client_at(&self, url: &RouterUrl) -> Outcome<Client> {
        // A sender that feeds a slow consumer is blocked again and again.
        let told_of_waiting = std::sync::Once::new();
        Ok(Client::secured(url.clone(), &self.security()?)?.on_notice(move |notice| match notice {
            Notice::Blocked(reason) => told_of_waiting.call_once(|| note(format!("waiting: {reason}"))),
            Notice::Reconnecting(cause) => note(format!("{cause}; reconnecting")),
            Notice::Resumed => note("reconnected"),
            Notice::Reconnected => {
                note("reconnected; a queue may repeat messages, and a topic may have skipped some")
            }
        }))
    }
}
