//! The delay of each hop to a router.

use super::Method;

pub(super) fn methods() -> Vec<Method> {
    Vec::new()
}
