//! Lets the simulation take the duplicate check out, to show that it would notice. Only tests turn on
//! the feature that builds this, so a released router has no such switch.

use std::cell::Cell;

thread_local! {
    static CHECKS_DUPLICATES: Cell<bool> = const { Cell::new(true) };
}

pub fn remove_duplicate_check_on_this_thread() {
    CHECKS_DUPLICATES.set(false);
}

pub(crate) fn checks_duplicates() -> bool {
    CHECKS_DUPLICATES.get()
}
