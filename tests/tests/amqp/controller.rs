//! The peer's side of a transaction.

use apus_amqp::codec::Encode;
use apus_amqp::{Attach, Control, LinkId, Outcome, Terminus, TransactionId};
use apus_message::Content;

use crate::peer::Peer;

impl Peer {
    pub fn coordinator(&mut self) -> LinkId {
        let capabilities = vec!["amqp:local-transactions".into()];
        self.attach(Attach::sender("", Terminus { coordinator: true, capabilities, ..Terminus::default() }))
            .unwrap()
    }

    pub fn control(&mut self, coordinator: LinkId, control: Control) -> u64 {
        let mut payload = Vec::new();
        control.encode(&mut payload);
        self.transfer(coordinator, false, &[], &payload.into())
    }

    pub fn declare(&mut self, coordinator: LinkId) -> TransactionId {
        let token = self.control(coordinator, Control::Declare { global: false });
        match self.outcome(token) {
            Outcome::Declared(id) => id,
            other => panic!("a declare was answered with {other:?}"),
        }
    }

    pub fn discharge(&mut self, coordinator: LinkId, id: TransactionId, fail: bool) -> Outcome {
        let token = self.control(coordinator, Control::Discharge { id, fail });
        self.outcome(token)
    }

    pub fn send_in(&mut self, id: TransactionId, link: LinkId, settled: bool, content: Content) -> u64 {
        self.wire.engine.enlist(link, Some(id));
        let token = self.send_as(link, settled, content);
        self.wire.flush().unwrap();
        self.wire.engine.enlist(link, None);
        token
    }
}
