//! One entry of `jndi.aliases`: an address, or a map that says more.

use std::fmt;

use apus_message::Address;
use schemars::{JsonSchema, Schema, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AliasType {
    /// A connection factory of that router.
    ConnectionFactory,
}

/// An address alone is short for `{ to: ADDRESS }`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(rename = "Alias", transform = or_an_address)]
pub struct Alias {
    /// A destination, a connection factory or another alias. A chain may pass 8 aliases.
    pub to: Address,
    /// Whether every router stores it, and resolves it while this one is away. A router can share 1,000
    /// aliases.
    #[serde(default)]
    pub shared: bool,
    /// What `to` is, if it has the form `name@router`. Without it, that is a queue or one of the three
    /// standard factories.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<AliasType>,
}

fn or_an_address(map: &mut Schema) {
    *map = json_schema!({ "anyOf": [{ "$ref": map.pointer("/properties/to/$ref") }, map] });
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
