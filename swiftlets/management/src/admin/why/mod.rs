//! `Why`: where a destination's messages wait, and for what.
//!
//! Each router gives an account of its own part, and names the legs that follow. The router that was asked
//! puts those to the others, each with the caller's grants, and joins the answers.

mod account;
mod backlog;
mod bridges;
mod dead_letters;
mod journey;
mod lane;
mod outage;
mod queue;
mod rights;
mod topic;
mod way;
mod words;

use apus_kernel::services::Right;

use super::{Method, Needs};
pub(super) use outage::{first_contact, link_story};

pub(super) fn methods() -> Vec<Method> {
    vec![Method::unary(Needs::EachDestination(Right::Monitor), journey::why)]
}
