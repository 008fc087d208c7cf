//! Asks other routers, and hands each reply to whoever waits for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use apus_kernel::services::{Origin, Principal, Queues, Refusal, TemporaryDestination, WhenFull};
use apus_message::{Address, Content, Envelope, Kind, MessageId, Timestamp};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::protocol::{self, Answer, Request};

/// A question is of no use after its time-out, but clocks that differ must not expire it on arrival.
const LIFETIME: Duration = Duration::from_secs(3600);
/// One reply from each router that can be known.
const MAX_REPLIES: usize = 10_000;

pub(crate) struct Questions {
    queues: Arc<dyn Queues>,
    /// Where other routers send their replies.
    pub inbox: Box<dyn TemporaryDestination>,
    open: Mutex<HashMap<MessageId, mpsc::Sender<(String, Answer)>>>,
    last: AtomicU64,
}

/// The question is closed when this is dropped.
pub(crate) struct Replies<'a> {
    questions: &'a Questions,
    id: MessageId,
    replies: mpsc::Receiver<(String, Answer)>,
}

impl Replies<'_> {
    /// Who has answered, and what. Cancel-safe.
    pub async fn next(&mut self) -> (String, Answer) {
        self.replies.recv().await.expect("the question is open")
    }
}

impl Drop for Replies<'_> {
    fn drop(&mut self) {
        self.questions.open.lock().remove(&self.id);
    }
}

impl Questions {
    pub fn new(queues: Arc<dyn Queues>) -> Result<Self, Refusal> {
        Ok(Self {
            inbox: queues.create_temporary(Kind::Queue)?,
            queues,
            open: Mutex::default(),
            last: AtomicU64::new(0),
        })
    }

    pub async fn ask(&self, whom: &Address, request: &Request) -> Result<Replies<'_>, Refusal> {
        let (id, (sender, replies)) =
            (MessageId::Ulong(self.last.fetch_add(1, Ordering::Relaxed)), mpsc::channel(MAX_REPLIES));
        self.open.lock().insert(id.clone(), sender);
        let replies = Replies { questions: self, id: id.clone(), replies };
        self.send(
            &Principal::default(),
            whom,
            request.to_content(id, self.inbox.address()),
            Some(Timestamp::now().after(LIFETIME)),
        )
        .await?;
        Ok(replies)
    }

    pub async fn send(
        &self,
        sender: &Principal,
        to: &Address,
        content: Content,
        expires_at: Option<Timestamp>,
    ) -> Result<(), Refusal> {
        let message = content.into_message(Envelope { expires_at, ..Envelope::non_persistent() });
        self.queues
            .acting_for(sender)
            .sender(to, Origin::Local, WhenFull::Refuse)?
            .send(message)
            .await
            .map(drop)
    }

    /// A router hears its own questions on the topic too.
    pub fn is_ours(&self, request: &Content) -> bool {
        request.properties.reply_to == Some(self.inbox.address().without_kind())
    }

    /// A reply that nobody waits for any more is of no consequence.
    pub fn hear(&self, reply: &Content) {
        let asker = reply.properties.correlation_id.as_ref().and_then(|id| self.open.lock().get(id).cloned());
        if let (Some(asker), Some(router), Some(answer)) =
            (asker, protocol::text(reply, "router"), Answer::from_reply(reply))
        {
            let _ = asker.try_send((router.into(), answer));
        }
    }
}
