//! Browsing and changing the messages of a queue.

use super::Method;

pub(super) fn methods() -> Vec<Method> {
    Vec::new()
}
