//! `--batch 0`: sending without waiting for confirms. The client's window bounds what is kept here.

use std::collections::VecDeque;
use std::time::Duration;

use apus_client::{Client, SendError, Sender};
use apus_message::Address;
use tokio::time::{Instant, timeout};

use super::{Tally, is_about_the_record};
use crate::commands::Outcome;
use crate::commands::records::{Record, Source};
use crate::commands::signals::StopSignals;

pub struct Streaming<'a> {
    client: &'a Client,
    to: &'a Address,
    tally: &'a mut Tally,
    sender: Sender,
    /// How many of the sender's confirms the tally has.
    counted: u64,
    /// The sender has the first of these; after a refusal, the others wait their turn.
    unconfirmed: VecDeque<Record>,
    is_over: bool,
}

impl<'a> Streaming<'a> {
    pub async fn open(client: &'a Client, to: &'a Address, tally: &'a mut Tally) -> Outcome<Self> {
        let sender = client.resumable_sender(&to.to_string()).await?;
        Ok(Self { client, to, tally, sender, counted: 0, unconfirmed: VecDeque::new(), is_over: false })
    }

    pub async fn send_all(
        mut self,
        source: &mut Source,
        patience: Duration,
        stop: &mut StopSignals,
    ) -> Outcome {
        let mut last_progress = Instant::now();
        while !self.is_over || !self.unconfirmed.is_empty() {
            let was_waiting = !self.unconfirmed.is_empty();
            let left =
                if was_waiting { patience.saturating_sub(last_progress.elapsed()) } else { Duration::MAX };
            let step = tokio::select! {
                biased;
                () = stop.next() => None,
                step = timeout(left, self.step(source)) => Some(step),
            };
            let is_stuck = self.count() == 0 && was_waiting;
            if !is_stuck {
                last_progress = Instant::now();
            }
            match step.ok_or("interrupted")? {
                Ok(Err(failure)) => self.skip_refused(failure, source).await?,
                Err(_) if is_stuck => {
                    return Err(format!("the router has confirmed nothing for {patience:?}").into());
                }
                _ => {}
            }
        }
        self.sender.finish().await.map_err(|failure| failure.cause)?;
        Ok(())
    }

    /// Sends a record, or else reads one, or else takes in confirms. Cancel-safe.
    async fn step(&mut self, source: &mut Source) -> Result<(), SendError> {
        if let Some(unsent) = self.unconfirmed.get(self.sender.unconfirmed() as usize) {
            return self.sender.send(unsent.message.clone()).await;
        }
        let listening = async {
            if self.sender.unconfirmed() > 0 {
                self.sender.flush().await
            } else {
                Err(self.sender.failure().await)
            }
        };
        tokio::select! {
            biased;
            record = source.next(), if !self.is_over => {
                self.is_over = record.is_none();
                self.unconfirmed.extend(record);
                Ok(())
            }
            heard = listening => heard,
        }
    }

    /// Returns how many were confirmed since the last time.
    fn count(&mut self) -> usize {
        let new = (self.sender.confirmed() - self.counted) as usize;
        self.counted = self.sender.confirmed();
        self.tally.confirm(self.unconfirmed.drain(..new).map(|record| record.position));
        self.tally.in_doubt = self.sender.unconfirmed() as usize;
        new
    }

    /// A refusal concerns the first unconfirmed message, and ends the sender.
    async fn skip_refused(&mut self, failure: SendError, source: &mut Source) -> Outcome {
        self.tally.in_doubt = failure.in_doubt as usize;
        match self.unconfirmed.pop_front().filter(|_| is_about_the_record(&failure.cause, self.to)) {
            Some(refused) => source.skip(refused.position, failure.cause),
            None => return Err(failure.cause.into()),
        }
        (self.sender, self.counted) = (self.client.resumable_sender(&self.to.to_string()).await?, 0);
        Ok(())
    }
}
