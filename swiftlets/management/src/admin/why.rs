//! Where a destination's messages wait.

use super::Method;

pub(super) fn methods() -> Vec<Method> {
    Vec::new()
}
