//! The SASL frames, and the two mechanisms ANONYMOUS and PLAIN.

use std::fmt;

use super::{composite, decode_symbols, descriptor, encode_symbols, start_composite};
use crate::codec::{DecodeError, Decoder, Encode, Item, Symbol};

#[derive(Clone, PartialEq, Eq)]
pub enum Credentials {
    Anonymous,
    Plain { user: String, password: String },
}

impl Credentials {
    pub(crate) const ANONYMOUS: &str = "ANONYMOUS";
    pub(crate) const PLAIN: &str = "PLAIN";

    pub(crate) fn mechanism(&self) -> &'static str {
        match self {
            Self::Anonymous => Self::ANONYMOUS,
            Self::Plain { .. } => Self::PLAIN,
        }
    }

    pub(crate) fn response(&self) -> Vec<u8> {
        match self {
            Self::Anonymous => Vec::new(),
            Self::Plain { user, password } => format!("\0{user}\0{password}").into(),
        }
    }

    pub(crate) fn from_plain(response: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(response).ok()?.splitn(3, '\0').skip(1);
        Some(Self::Plain { user: parts.next()?.into(), password: parts.next()?.into() })
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anonymous => formatter.write_str("Anonymous"),
            Self::Plain { user, .. } => {
                formatter.debug_struct("Plain").field("user", user).finish_non_exhaustive()
            }
        }
    }
}

pub enum Sasl<'a> {
    Mechanisms(Vec<String>),
    Init {
        mechanism: &'a str,
        response: Option<&'a [u8]>,
    },
    /// Always empty: it asks for the response that a PLAIN client has left out of its init.
    Challenge,
    Response(&'a [u8]),
    Outcome {
        accepted: bool,
    },
}

impl<'a> Sasl<'a> {
    pub fn decode(body: &'a [u8]) -> Result<Self, DecodeError> {
        let (code, mut fields) = composite(Decoder::new(body).item()?)?;
        Ok(match code {
            descriptor::SASL_MECHANISMS => Self::Mechanisms(decode_symbols(&mut fields)?),
            descriptor::SASL_INIT => Self::Init {
                mechanism: fields.required("mechanism", Item::str)?,
                response: fields.field(Item::binary)?,
            },
            descriptor::SASL_CHALLENGE => Self::Challenge,
            descriptor::SASL_RESPONSE => Self::Response(fields.required("response", Item::binary)?),
            descriptor::SASL_OUTCOME => {
                Self::Outcome { accepted: fields.required("code", Item::unsigned::<u8>)? == 0 }
            }
            _ => return Err(DecodeError::Invalid("expected a SASL frame")),
        })
    }
}

impl Encode for Sasl<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Mechanisms(names) => {
                start_composite(out, descriptor::SASL_MECHANISMS).optional(encode_symbols(names))
            }
            Self::Init { mechanism, response } => {
                start_composite(out, descriptor::SASL_INIT).field(Symbol(mechanism)).optional(*response)
            }
            Self::Challenge => start_composite(out, descriptor::SASL_CHALLENGE).field(&b""[..]),
            Self::Response(response) => start_composite(out, descriptor::SASL_RESPONSE).field(response),
            Self::Outcome { accepted } => {
                start_composite(out, descriptor::SASL_OUTCOME).field(u8::from(!accepted))
            }
        }
        .finish();
    }
}
