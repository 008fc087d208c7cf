//! The AMQP listener of an in-process router, against an independent client and against our own.

mod consuming;
mod independent;
mod lifecycle;
mod peer;
mod producing;
mod router;
