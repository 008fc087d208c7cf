//! The AMQP listener of an in-process router, against an independent client and against our own.

mod consuming;
mod controller;
mod independent;
mod leaving;
mod lifecycle;
mod limits;
mod panics;
mod peer;
mod producing;
mod router;
mod selecting;
mod subscriptions;
mod transactions;
