//! The option by which client commands find their router.

use apus_client::{Client, Notice, RouterUrl};

use super::output::note;

#[derive(clap::Args)]
pub struct Connect {
    /// The router's gRPC listener
    #[arg(long, env = "APUS_URL", default_value = "http://127.0.0.1:4001")]
    url: RouterUrl,
}

impl Connect {
    pub fn client(&self) -> Client {
        // A sender that feeds a slow consumer is blocked again and again.
        let told_of_waiting = std::sync::Once::new();
        Client::new(self.url.clone()).on_notice(move |notice| match notice {
            Notice::Blocked(reason) => told_of_waiting.call_once(|| note(format!("waiting: {reason}"))),
            Notice::Reconnecting(cause) => note(format!("{cause}; reconnecting")),
            Notice::Resumed => note("reconnected"),
            Notice::Reconnected => {
                note("reconnected; a queue may repeat messages, and a topic may have skipped some")
            }
        })
    }
}
