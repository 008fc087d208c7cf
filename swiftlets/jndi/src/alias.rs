//! One entry of `jndi.aliases`: an address, or a map that says more.

use std::fmt;

use apus_message::Address;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AliasType {
    ConnectionFactory,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Alias {
    pub to: Address,
    /// Every router stores it, and resolves it while this one is away.
    #[serde(default)]
    pub shared: bool,
    /// `name@router` is taken for a queue unless this says otherwise.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<AliasType>,
}

impl Alias {
    pub fn to(to: Address) -> Self {
        Self { to, shared: false, kind: None }
    }
}

impl<'de> Deserialize<'de> for Alias {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherForm;

        impl<'de> Visitor<'de> for EitherForm {
            type Value = Alias;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an address, or a map with `to` and `shared`")
            }

            fn visit_str<E: Error>(self, address: &str) -> Result<Alias, E> {
                address.parse().map(Alias::to).map_err(E::custom)
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Alias, M::Error> {
                Alias::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(EitherForm)
    }
}

impl Serialize for Alias {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.shared || self.kind.is_some() {
            Alias::serialize(self, serializer)
        } else {
            self.to.serialize(serializer)
        }
    }
}
