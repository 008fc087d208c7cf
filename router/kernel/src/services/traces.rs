//! The switches of the trace spaces, for operators. Events go through `Context::tracer`.

use crate::Space;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceStatus {
    pub space: Space,
    /// The names that it shows. `None` while it is off.
    pub filter: Option<String>,
    /// `configuration` or `command`. `None` if neither has a say.
    pub set_by: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a name filter has 1 to {max_bytes} bytes, not {bytes}; `*` shows every name")]
pub struct InvalidFilter {
    pub bytes: usize,
    pub max_bytes: usize,
}

pub trait Traces: Send + Sync {
    /// `None` switches the space off. It holds until a restart, or a reload that changes the space's key.
    fn switch(&self, space: Space, filter: Option<String>) -> Result<(), InvalidFilter>;

    /// Of every space.
    fn status(&self) -> Vec<TraceStatus>;
}
