//! Before the locks: where each message of a plan goes, and which go together.

use std::sync::Arc;

use apus_kernel::DropReason;
use apus_kernel::services::{Origin, StagedBody};
use apus_message::{Handling, Message};

use super::{Loan, Outgoing, Plan};
use crate::duplicates::History;
use crate::route::{Branch, Route};
use crate::state::{Storage, Terms};

impl<'a> Plan<'a> {
    /// Adds the first message, with those behind it that can share its burst, and returns the others. A message that
    /// `commit` accepts may be left without its body. Any other stays as it is.
    pub fn add(
        &mut self,
        route: &Route,
        messages: &'a mut [Message],
        staged: Option<Arc<dyn StagedBody>>,
    ) -> &'a mut [Message] {
        let (first, rest) = messages.split_first_mut().expect("there is one to add");
        // What has been delivered somewhere and is sent on is no resend, even if it has been here before.
        let (is_original, is_foreign) = (first.envelope.delivery_count == 0, self.origin == Origin::Foreign);
        let destination = route.destination.filter(|_| is_original || is_foreign);
        let fingerprint = |handling: Handling<'_>| {
            // What comes back from another broker is no resend of what a client has sent there.
            Some(destination?.fingerprint(handling.message_id?) ^ u128::from(is_foreign))
        };
        let signed = route.signed(first);
        let handling = signed.as_ref().unwrap_or(first).handling();
        let (terms, id, first_id) = (Terms::of(first, &handling), fingerprint(handling), self.ids.len());
        self.ids.extend(id);
        let joins = |next: &&Message| {
            if next.envelope != first.envelope || route.signed(next).is_some() {
                return false;
            }
            let own = next.handling();
            let own_id = fingerprint(own);
            let is_alike = (own.group, own.deliver_at, own_id.is_some())
                == (handling.group, handling.deliver_at, id.is_some());
            if is_alike && let Some(own_id) = own_id {
                self.ids.push(own_id);
            }
            is_alike
        };
        let may_lead = route.is_uniform() && staged.is_none() && signed.is_none();
        let alike = if may_lead { rest.iter().take_while(joins).count() } else { 0 };
        let (followers, rest) = rest.split_at_mut(alike);

        let mut message = signed.map_or(Loan::Lent(first), Loan::own);
        if !route.keeps_delivery_count && !is_original {
            message.to_mut().envelope.delivery_count = 0;
        }
        let original = self.outgoing.len();
        if route.is_plain() {
            self.add_branch(&route.branches[0], message, staged, terms, original);
        } else {
            self.add_with_copies(route, message, staged, terms);
        }
        let outgoing = &mut self.outgoing[original];
        outgoing.size += followers.iter().map(Message::size).sum::<u64>();
        outgoing.followers = followers;
        outgoing.history = id.and(destination).map(|destination| History { destination, stored: false });
        outgoing.ids = first_id..self.ids.len();
        outgoing.is_fresh = is_foreign && is_original;
        rest
    }

    fn add_with_copies(
        &mut self,
        route: &Route,
        message: Loan<'a>,
        staged: Option<Arc<dyn StagedBody>>,
        terms: Terms,
    ) {
        let (copies, original) = (route.copies(&message), self.outgoing.len());
        let registered = route.branches[1..].iter().map(|branch| (branch, message.envelope.bridged));
        let others: Vec<_> = registered
            .chain(copies.map(|branch| (branch, true)))
            .map(|(branch, bridged)| {
                let mut copy = message.clone();
                copy.envelope.bridged = bridged;
                (branch, Loan::own(copy))
            })
            .collect();
        let is_taken = !others.is_empty();
        for (branch, message) in [(&route.branches[0], message)].into_iter().chain(others) {
            self.add_branch(branch, message, staged.clone(), terms, original);
        }
        if is_taken {
            self.outgoing[original].unwanted = None;
        }
    }

    fn add_branch(
        &mut self,
        branch: &Branch,
        mut message: Loan<'a>,
        staged: Option<Arc<dyn StagedBody>>,
        terms: Terms,
        original: usize,
    ) {
        if !branch.keeps_topic && message.envelope.topic != branch.topic {
            message.to_mut().envelope.topic.clone_from(&branch.topic);
        }
        let start = self.places.len();
        branch.targets.visit(&message, |queue| {
            let index = self.enrol(queue);
            self.places.push((index, Storage::Memory));
        });
        if let Some(overflow) = &branch.overflow {
            self.enrol(&overflow.dlq);
        }
        self.outgoing.push(Outgoing {
            size: message.size(),
            message,
            followers: &mut [],
            staged,
            terms,
            original,
            history: None,
            ids: 0..0,
            is_fresh: false,
            overflow: branch.overflow.clone(),
            places: start..self.places.len(),
            unwanted: Some(DropReason::NoSubscriber),
            is_duplicate: false,
        });
    }
}
