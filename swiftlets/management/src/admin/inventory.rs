//! The topics, consumers and connections of a router.

use super::Method;

pub(super) fn methods() -> Vec<Method> {
    Vec::new()
}
