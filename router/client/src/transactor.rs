//! Committing transactions exactly once, across reconnects. The router counts the commits, so after a
//! lost answer it can tell whether the last one happened.

use apus_proto::client::transact_request::Kind as Request;
use apus_proto::client::transact_response::Kind as Response;
use apus_proto::client::{
    Finish, OpenTransactions, Resumable, RolledBack, TransactRequest, TransactResponse,
};
use futures_util::FutureExt;
use tokio::sync::mpsc;
use tonic::{Code, Streaming};

use crate::connection::{self, Connection};
use crate::outage::{Outage, new_token};
use crate::{Client, Error, Notice, Transaction};

/// In all cases but `InDoubt`, nothing has been sent, and the acknowledged deliveries come again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CommitError {
    /// `send` is the index of the message at fault, if one is.
    #[error("{cause}")]
    Refused { cause: Error, send: Option<usize> },
    /// A queue or the disk had no room in time.
    #[error(transparent)]
    Full(Error),
    /// A delivery was no longer the consumer's, most likely because that had reconnected.
    #[error(transparent)]
    Redelivered(Error),
    #[error(transparent)]
    Disconnected(Error),
    /// The answer was lost, and the router that knows it could not be asked.
    #[error("{0}; the last commit may or may not have happened")]
    InDoubt(Error),
}

impl From<RolledBack> for CommitError {
    fn from(RolledBack { code, reason, refused_send, full }: RolledBack) -> Self {
        let code = Code::from(code);
        let cause = Error::Refused { code, reason };
        match code {
            _ if full => Self::Full(cause),
            Code::Aborted => Self::Redelivered(cause),
            _ => Self::Refused { cause, send: refused_send.map(|index| index as usize) },
        }
    }
}

struct Call {
    router: Connection,
    token: String,
    /// It holds one transaction at most.
    requests: mpsc::UnboundedSender<TransactRequest>,
    responses: Streaming<TransactResponse>,
    max_message_bytes: u64,
    commits: u64,
}

impl Call {
    async fn open(client: &Client, router: Connection, resumable: Resumable) -> Result<Self, Error> {
        let token = resumable.token.clone();
        let open = Request::Open(OpenTransactions {
            client_id: client.client_id.clone(),
            resumable: Some(resumable),
        });
        let (requests, stream) = connection::requests(TransactRequest { kind: Some(open) });
        let mut responses = router.answer(router.messaging().transact(client.sending(stream)).await)?;
        let Some(Response::Opened(opened)) = router.next(&mut responses).await?.kind else {
            return Err(router.not_opened());
        };
        let (max_message_bytes, commits) = (opened.max_message_bytes, opened.earlier_commits);
        Ok(Self { router, token, requests, responses, max_message_bytes, commits })
    }

    async fn open_anywhere(client: &Client) -> Result<Self, Error> {
        client.failing_over(|router| Self::open(client, router, new_token())).await
    }

    fn request(&self, kind: Request) {
        // If the call has ended, its responses say why.
        let _ = self.requests.send(TransactRequest { kind: Some(kind) });
    }

    /// Why it has ended, if that is known by now.
    fn loss(&mut self) -> Option<Error> {
        self.router.next(&mut self.responses).now_or_never()?.err()
    }

    /// `None` if it is committed.
    async fn attempt(
        &mut self,
        client: &Client,
        transaction: &Transaction,
    ) -> Result<Option<RolledBack>, Error> {
        transaction.requests().for_each(|request| self.request(request));
        loop {
            match self.router.next(&mut self.responses).await?.kind {
                Some(Response::Committed(_)) => {
                    self.commits += 1;
                    return Ok(None);
                }
                Some(Response::RolledBack(rolled_back)) => return Ok(Some(rolled_back)),
                Some(Response::Blocked(blocked)) => (client.notify)(Notice::Blocked(blocked.reason)),
                Some(Response::Opened(_)) | None => {}
            }
        }
    }
}

pub struct Transactor {
    client: Client,
    /// Absent once it has ended, and after a commit that was cancelled.
    call: Option<Call>,
    max_message_bytes: u64,
}

impl Transactor {
    pub(crate) async fn open(client: &Client) -> Result<Self, Error> {
        let call = Call::open_anywhere(client).await?;
        Ok(Self { client: client.clone(), max_message_bytes: call.max_message_bytes, call: Some(call) })
    }

    /// The router's `max-message-size`.
    pub fn max_message_bytes(&self) -> u64 {
        self.max_message_bytes
    }

    /// Returns once all of it is on disk. If it is cancelled, the outcome is unknown.
    pub async fn commit(&mut self, transaction: &Transaction) -> Result<(), CommitError> {
        let mut call = self.call_for(transaction).await.map_err(|cause| match cause {
            Error::Refused { .. } => CommitError::Refused { cause, send: None },
            _ if transaction.router.is_some() => CommitError::Redelivered(cause),
            _ => CommitError::Disconnected(cause),
        })?;
        let client = &self.client;
        let rolled_back = loop {
            let cause = match call.attempt(client, transaction).await {
                Ok(outcome) => break outcome,
                Err(cause @ Error::Refused { .. }) => return Err(CommitError::Refused { cause, send: None }),
                Err(cause) => cause,
            };
            if let Some(stale) = &transaction.stale {
                return Err(CommitError::Redelivered(stale.clone()));
            }
            let Call { router, token, commits, .. } = call;
            let resume =
                || Call::open(client, router.clone(), Resumable { token: token.clone(), resume: true });
            call = Outage::new(cause)
                .overcome(client, client.reconnect_for, resume)
                .await
                .map_err(CommitError::InDoubt)?;
            (client.notify)(Notice::Resumed);
            if call.commits > commits {
                break None;
            }
        };
        self.max_message_bytes = call.max_message_bytes;
        self.call = Some(call);
        match (&transaction.stale, rolled_back) {
            (Some(stale), _) => Err(CommitError::Redelivered(stale.clone())),
            (None, Some(rolled_back)) => Err(rolled_back.into()),
            (None, None) => Ok(()),
        }
    }

    /// Nothing is in doubt here, so it may be a call to another router.
    async fn call_for(&mut self, transaction: &Transaction) -> Result<Call, Error> {
        let (client, mut call) = (&self.client, self.call.take());
        let loss = call.as_mut().and_then(Call::loss);
        let is_in_place = |call: &Call| transaction.router.iter().all(|router| router.url == call.router.url);
        if let Some(call) = call.filter(|call| loss.is_none() && is_in_place(call)) {
            return Ok(call);
        }
        // Deliveries do not outlive their consumer's connection, so waiting for that would be of no use.
        if let Some(router) = &transaction.router {
            return Call::open(client, router.clone(), new_token()).await;
        }
        let cause = match loss {
            Some(cause) => cause,
            None => match Call::open_anywhere(client).await {
                Ok(call) => return Ok(call),
                Err(cause) => cause,
            },
        };
        let call =
            Outage::new(cause).overcome(client, client.reconnect_for, || Call::open_anywhere(client)).await?;
        (client.notify)(Notice::Resumed);
        Ok(call)
    }

    /// Lets the router forget its count of the commits, which it otherwise does when it needs the room.
    pub async fn close(self) {
        if let Some(mut call) = self.call {
            call.request(Request::Finish(Finish {}));
            let _ = call.router.end(&mut call.responses).await;
        }
    }
}
