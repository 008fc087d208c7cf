//! Purges, moves or replays a selection, a page at a time. A message leaves its queue in the commit that
//! puts it elsewhere.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;

use apus_kernel::DropReason;
use apus_kernel::services::{Commit, Disposed, Outcome, Position, Refusal, Selection, Sender};
use apus_message::Message;

use super::courier::{Courier, Way};
use super::search::Search;
use crate::queue::Queue;
use crate::state::Claim;

const MAX_REASONS: usize = 8;
const BUSY: &str = "with a consumer that has not settled them, or on their way to a dead-letter queue";

/// Whatever is still here when this is dropped goes back to its place.
struct Claims<'a> {
    queue: &'a Arc<Queue>,
    pending: VecDeque<Claim>,
    refused: Vec<Claim>,
}

impl Drop for Claims<'_> {
    fn drop(&mut self) {
        self.refused.extend(self.pending.drain(..));
        if !self.refused.is_empty() {
            self.queue.update(|state, effects| state.unclaim(&self.refused, effects));
        }
    }
}

impl Claims<'_> {
    fn take(&mut self, count: usize) -> Vec<Position> {
        self.pending.drain(..count).map(|claim| claim.number).collect()
    }

    /// `batch` is the front of `pending` as it is to arrive. Returns how many have gone.
    async fn send(
        &mut self,
        sender: &mut dyn Sender,
        batch: &mut VecDeque<Message>,
    ) -> Result<usize, Refusal> {
        let mut remove_here = |count: usize, commit: &mut Commit| {
            self.pending.range(..count).for_each(|claim| claim.remove_in(commit));
        };
        let count = poll_fn(|cx| sender.poll_send_with(cx, batch, &mut remove_here)).await?.count;
        let numbers = self.take(count);
        self.queue.update(|state, effects| state.moved(&numbers, effects));
        Ok(count)
    }

    fn keep(&mut self, count: usize, refusal: &Refusal, courier: &Courier, disposed: &mut Disposed) {
        self.refused.extend(self.pending.drain(..count));
        disposed.kept += count as u64;
        disposed.stopped = courier.stops_at(refusal);
        let reason = refusal.to_string();
        if disposed.stopped || (disposed.reasons.len() < MAX_REASONS && !disposed.reasons.contains(&reason)) {
            disposed.reasons.push(reason);
        }
    }

    async fn deliver(&mut self, courier: &mut Courier, disposed: &mut Disposed) {
        let damaged = || Refusal::Malformed("it is damaged on disk; purge it".into());
        let prepare = |claim: &Claim| courier.prepare(claim.message.as_ref().ok_or_else(damaged)?);
        let mut prepared: VecDeque<Result<(Way, Message), Refusal>> =
            self.pending.iter().map(prepare).collect();
        while let Some(first) = prepared.pop_front().filter(|_| !disposed.stopped) {
            let (way, first) = match first {
                Ok(prepared) => prepared,
                Err(refusal) => {
                    self.keep(1, &refusal, courier, disposed);
                    continue;
                }
            };
            let mut batch = VecDeque::from([first]);
            while let Some(Ok((_, next))) =
                prepared.pop_front_if(|next| next.as_ref().is_ok_and(|(next, _)| *next == way))
            {
                batch.push_back(next);
            }
            while !batch.is_empty() && !disposed.stopped {
                let sent = match courier.sender(&way) {
                    Ok(sender) => self.send(sender, &mut batch).await,
                    Err(refusal) => Err(refusal),
                };
                match sent {
                    Ok(count) => disposed.messages += count as u64,
                    Err(refusal) => {
                        let count = if courier.refused(&way, &refusal) { batch.len() } else { 1 };
                        batch.drain(..count);
                        self.keep(count, &refusal, courier, disposed);
                    }
                }
            }
        }
    }
}

/// Without a courier, it purges.
pub(super) async fn run(
    queue: &Arc<Queue>,
    selection: &Selection,
    mut courier: Option<Courier>,
) -> Result<Disposed, Refusal> {
    let mut search = Search::new(queue.clone(), selection);
    let (mut disposed, mut left, mut busy) = (Disposed::default(), selection.limit.unwrap_or(u64::MAX), 0);
    while left > 0 && !disposed.stopped {
        let Some((claims, passed_over)) = search.next_claims(left).await? else { break };
        let count = claims.len();
        (left, busy) = (left - count as u64, busy + passed_over);
        let mut claims = Claims { queue, pending: claims.into(), refused: Vec::new() };
        if let Some(courier) = &mut courier {
            claims.deliver(courier, &mut disposed).await;
        } else {
            let (numbers, purged) = (claims.take(count), Outcome::Dropped(DropReason::Purged));
            queue.update(|state, effects| state.settle_held(&numbers, &purged, effects));
            disposed.messages += count as u64;
        }
    }
    // They are not missed if others have made up the number.
    if busy > 0 && left > 0 {
        disposed.kept += busy;
        disposed.reasons.insert(0, format!("{busy} are {BUSY}"));
    }
    Ok(disposed)
}
