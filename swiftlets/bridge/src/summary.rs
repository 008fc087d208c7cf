//! Requests and events as the trace shows them: without what their messages hold.

use std::fmt::{self, Display};

use crate::driver::{Event, Request};

impl Request {
    pub(crate) fn summary(&self) -> impl Display {
        fmt::from_fn(move |out| match self {
            Self::Send { number, message } => {
                write!(out, "Send {{ number: {number}, bytes: {} }}", message.size())
            }
            other => write!(out, "{other:?}"),
        })
    }
}

impl Event {
    pub(crate) fn summary(&self) -> impl Display {
        fmt::from_fn(move |out| match self {
            Self::Delivered { consumer, delivery, message } => {
                let bytes = message.size();
                write!(out, "Delivered {{ consumer: {consumer}, delivery: {delivery}, bytes: {bytes} }}")
            }
            Self::Browsed { browser, message } => {
                write!(out, "Browsed {{ browser: {browser}, bytes: {} }}", message.size())
            }
            other => write!(out, "{other:?}"),
        })
    }
}
