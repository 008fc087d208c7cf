//! What one connection may ask of us.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Limits {
    /// A larger frame closes the connection. No frame that we send is larger either.
    pub max_frame_bytes: u32,
    /// One more closes the connection.
    pub max_sessions: u16,
    /// Over all sessions. More are refused, and twice as many close the connection.
    pub max_links: usize,
    /// A larger message is discarded as it arrives, and reported as an error.
    pub max_message_bytes: u64,
    /// The bytes of all messages whose last frame has not arrived. The message that exceeds it is
    /// treated like one that is too large.
    pub max_unfinished_bytes: u64,
    /// How many transfer frames the peer may have under way on a session.
    pub session_window: u32,
    /// How long the protocol headers and SASL may take, and for a client the server's open too.
    pub handshake_timeout: Duration,
    /// How long the peer may be silent. It is told half of this, as AMQP advises.
    pub idle_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_frame_bytes: 64 << 10,
            max_sessions: 4096,
            max_links: 8192,
            max_message_bytes: 128 << 20,
            max_unfinished_bytes: 256 << 20,
            session_window: 1 << 20,
            handshake_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(60),
        }
    }
}
