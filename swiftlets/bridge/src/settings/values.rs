//! Single values of the `bridges` section.

use std::path::PathBuf;

use apus_kernel::schema::ConfiguredPath;
use apus_message::{Kind, Selector, SelectorError, schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "PathBuf")]
#[schemars(with = "ConfiguredPath")]
pub struct FilePath(pub PathBuf);

impl TryFrom<PathBuf> for FilePath {
    type Error = &'static str;

    /// The file is opened only later, and the bridge's status would then quote a private key as its name.
    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        match path.to_string_lossy().contains("-----BEGIN") {
            true => Err("expected the path of a file, found what such a file holds"),
            false => Ok(Self(path)),
        }
    }
}

/// Serde refuses a path that is not UTF-8, which the directory of the configuration may be.
impl Serialize for FilePath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0.display())
    }
}

/// A selector as the configuration writes it: blank means none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Option<String>", into = "Option<String>")]
#[schemars(title = "selector", description = schema::SELECTOR)]
pub struct Condition(pub Option<Selector>);

impl Condition {
    pub fn is_blank(&self) -> bool {
        self.0.is_none()
    }

    pub fn text(&self) -> Option<&str> {
        self.0.as_ref().map(Selector::as_str)
    }
}

impl TryFrom<Option<String>> for Condition {
    type Error = SelectorError;

    fn try_from(text: Option<String>) -> Result<Self, SelectorError> {
        Selector::parse(&text.unwrap_or_default()).map(Self)
    }
}

impl From<Condition> for Option<String> {
    fn from(condition: Condition) -> Self {
        condition.text().map(Into::into)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LocalKind {
    #[default]
    Queue,
    Topic,
}

impl From<LocalKind> for Kind {
    fn from(kind: LocalKind) -> Kind {
        match kind {
            LocalKind::Queue => Kind::Queue,
            LocalKind::Topic => Kind::Topic,
        }
    }
}
