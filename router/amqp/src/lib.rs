//! AMQP 1.0 codec and connection engine, without I/O.
