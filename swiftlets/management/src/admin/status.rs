//! The state of this router and of the network.

use super::Method;

pub(super) fn methods() -> Vec<Method> {
    Vec::new()
}
