//! Sending in transactions. The client repeats one whose answer was lost only if it did not take effect.

use std::collections::VecDeque;
use std::time::Duration;

use apus_client::{Client, Code, CommitError, Error, Transaction};
use apus_message::Address;
use prost::Message as _;
use tokio::time::{Instant, timeout_at};

use super::{Tally, is_about_the_record};
use crate::commands::Outcome;
use crate::commands::records::{Record, Source};

/// How long the first message of a batch waits for a slow input to fill it.
const LINGER: Duration = Duration::from_millis(200);
const MAX_BATCH_BYTES: usize = 8 << 20;

pub async fn send_all(
    client: &Client,
    to: &Address,
    size: usize,
    patience: Duration,
    source: &mut Source,
    tally: &mut Tally,
) -> Outcome {
    let (mut transactor, address) = (client.transactor().await?, to.to_string());
    // A transaction needs room for all of its messages, which a small queue never has.
    let mut fitting = size;
    while let Some(mut batch) = gather(source, size).await {
        while !batch.is_empty() {
            let length = fitting.min(batch.len());
            let mut transaction = Transaction::default();
            batch.range(..length).for_each(|record| transaction.send(&address, record.message.clone()));
            transaction.wait_for_room(if length == 1 { patience } else { Duration::ZERO });
            tally.in_doubt = length;
            let committed = transactor.commit(&transaction).await;
            if !matches!(committed, Err(CommitError::InDoubt(_))) {
                tally.in_doubt = 0;
            }
            match committed {
                Ok(()) => {
                    tally.confirm(batch.drain(..length).map(|record| record.position));
                    fitting = size.min(fitting * 2);
                }
                Err(CommitError::Full(_)) if length > 1 => fitting = length / 2,
                Err(CommitError::Refused { cause, send: Some(index) })
                    if is_about_the_record(&cause, to) || can_never_fit(&cause) =>
                {
                    let refused =
                        batch.remove(index).ok_or("the router refused a message that was not sent")?;
                    source.skip(refused.position, cause);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
    transactor.close().await;
    Ok(())
}

/// A full queue or disk is reported for the whole transaction, so this is about the queue's `max-bytes`.
fn can_never_fit(refusal: &Error) -> bool {
    matches!(refusal, Error::Refused { code: Code::ResourceExhausted, .. })
}

async fn gather(source: &mut Source, size: usize) -> Option<VecDeque<Record>> {
    let mut batch = VecDeque::from([source.next().await?]);
    let (due, mut bytes) = (Instant::now() + LINGER, batch[0].message.encoded_len());
    while batch.len() < size
        && bytes < MAX_BATCH_BYTES
        && let Ok(Some(record)) = timeout_at(due, source.next()).await
    {
        bytes += record.message.encoded_len();
        batch.push_back(record);
    }
    Some(batch)
}
