//! Another destination as the output. It has taken a message once the router has confirmed it.

use apus_client::{Client, Message, Sender};
use apus_message::{Address, Kind, TopicPattern};

use crate::commands::Outcome;
use crate::commands::records::unwrap_rfh2;

pub struct Forward {
    to: Address,
    sender: Sender,
    rfh2: bool,
}

impl Forward {
    pub async fn open(client: &Client, to: &Address, rfh2: bool) -> Outcome<Self> {
        Ok(Self { to: to.clone(), sender: client.resumable_sender(&to.to_string()).await?, rfh2 })
    }

    pub async fn take(&mut self, messages: Vec<Message>) -> (usize, Outcome) {
        let before = self.sender.confirmed();
        let sending = async {
            for mut message in messages {
                if self.rfh2 {
                    unwrap_rfh2(&mut message);
                }
                self.sender.send(message).await?;
            }
            self.sender.flush().await
        };
        let sent =
            sending.await.map_err(|failure| format!("cannot send to `{}`: {}", self.to, failure.cause));
        ((self.sender.confirmed() - before) as usize, sent.map_err(Into::into))
    }

    pub async fn close(self) {
        // Everything is confirmed, and this only lets the router forget the sender.
        let _ = self.sender.finish().await;
    }
}

/// Whether the addresses themselves show that what is sent to `to` comes out of `from`.
pub fn is_loop(from: &Address, to: &Address) -> bool {
    let pattern = |address: &Address| address.name.parse::<TopicPattern>().ok();
    match (from.kind, to.kind) {
        (Some(Kind::Topic), Some(Kind::Topic)) => {
            pattern(from).zip(pattern(to)).is_some_and(|(from, to)| from.overlaps(&to))
        }
        (Some(Kind::Topic), _) | (_, Some(Kind::Topic)) => false,
        _ => from.without_kind() == to.without_kind(),
    }
}
