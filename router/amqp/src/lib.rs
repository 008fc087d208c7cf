//! AMQP 1.0 codec and connection engine, without I/O.

mod ascending;
pub mod codec;
mod engine;
mod protocol;

pub use ascending::AscendingMap;
pub use codec::{DecodeError, Value};
pub use engine::{
    Connection, Event, Following, Limits, LinkId, LinkStatus, Receipt, Sending, SessionId, Unsettled,
};
pub use protocol::{
    Attach, Control, Credentials, Error, Fields, Open, Outcome, Role, SenderSettleMode, Terminus,
    TransactionId, condition,
};
