//! The properties of a destination, and how EMS hands them down from wildcards.

use apus_kernel::Size;
use apus_message::Kind;

use super::NO_COUNTERPART;
use super::server::{Object, Property};
use crate::commands::import::draft::Draft;
use crate::commands::import::yaml::Value;

/// Of several parents' policies the greatest is inherited.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overflow {
    #[default]
    Default,
    DiscardOld,
    RejectIncoming,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Limits {
    pub messages: Option<u64>,
    pub bytes: Option<u64>,
    pub deliveries: Option<u64>,
    pub overflow: Overflow,
}

#[derive(Clone, Copy, Default)]
pub struct Properties {
    pub global: bool,
    pub secure: bool,
    pub exclusive: bool,
    pub limits: Limits,
}

/// `KB`, `MB` and `GB` are powers of two.
pub fn size(text: &str) -> Option<u64> {
    let text = text.to_ascii_uppercase();
    let units = [("KB", 10), ("MB", 20), ("GB", 30), ("", 0)];
    let (number, shift) =
        units.into_iter().find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)))?;
    number.trim().parse::<u64>().ok()?.checked_mul(1 << shift)
}

pub fn show_size(bytes: u64) -> String {
    Size(bytes).to_string()
}

impl Properties {
    pub fn read(kind: Kind, name: &str, object: &Object, draft: &mut Draft) -> Self {
        let mut properties = Self::default();
        for property in &object.properties {
            let what = format_args!("`{:.80}` of {kind} `{name}`", property.key);
            draft.accept(&property.place, what, properties.set(kind, property));
        }
        properties
    }

    fn set(&mut self, kind: Kind, Property { key, value, .. }: &Property) -> Result<(), &'static str> {
        let limit =
            |number: Option<u64>| number.map(|n| (n > 0).then_some(n)).ok_or("its value is no valid number");
        let limits = &mut self.limits;
        match (key.as_str(), kind) {
            ("global" | "exclusive", _) if !value.is_empty() => return Err("it takes no value"),
            ("global", _) => self.global = true,
            ("secure", _) => self.secure = true,
            ("exclusive", Kind::Queue) => self.exclusive = true,
            ("maxmsgs", _) => limits.messages = limit(value.parse().ok())?,
            ("maxbytes", _) => limits.bytes = limit(size(value))?,
            ("maxredelivery", Kind::Queue) => {
                limits.deliveries = limit(value.parse::<u32>().ok().map(u64::from))?
            }
            ("overflowpolicy", _) => {
                limits.overflow = match value.to_ascii_lowercase().as_str() {
                    "default" => Overflow::Default,
                    "discardold" => Overflow::DiscardOld,
                    "rejectincoming" => Overflow::RejectIncoming,
                    _ => return Err("it is not default, discardOld or rejectIncoming"),
                }
            }
            // Apus syncs every persistent message.
            ("failsafe", _) => {}
            ("store", _) if value == "$sys.failsafe" => {}
            ("store", _) => return Err("Apus has one journal, and always syncs it"),
            ("expiration", _) if value == "0" => {}
            ("expiration", _) => return Err("only the producer's time to live counts"),
            ("prefetch", _) => {
                return Err("set `jms.prefetchPolicy.all` in a connection factory's `options`");
            }
            ("flowcontrol", _) => return Err("producers are slowed only by `max-messages` and `max-bytes`"),
            ("redeliverydelay", _) => return Err("Apus backs off by itself, from the fourth delivery on"),
            ("import" | "export" | "channel", _) => {
                return Err("Apus has no Rendezvous, FTL or multicast transports");
            }
            ("sender_name" | "sender_name_enforced", _) => {
                return Err("use `jms.populateJMSXUserID` in the client");
            }
            ("trace", _) => return Err("use `apus trace`"),
            _ => return Err(NO_COUNTERPART),
        }
        Ok(())
    }

    /// What a child gets from two parents: every switch, and the smaller of each limit.
    pub fn and(self, other: Self) -> Self {
        let smaller =
            |of: fn(&Limits) -> Option<u64>| of(&self.limits).into_iter().chain(of(&other.limits)).min();
        Self {
            global: self.global || other.global,
            secure: self.secure || other.secure,
            exclusive: self.exclusive || other.exclusive,
            limits: Limits {
                messages: smaller(|limits| limits.messages),
                bytes: smaller(|limits| limits.bytes),
                deliveries: smaller(|limits| limits.deliveries),
                overflow: self.limits.overflow.max(other.limits.overflow),
            },
        }
    }

    /// A destination's own values go before those that it inherits.
    pub fn overridden_by(self, own: Limits) -> Self {
        let limits = Limits {
            messages: own.messages.or(self.limits.messages),
            bytes: own.bytes.or(self.limits.bytes),
            deliveries: own.deliveries.or(self.limits.deliveries),
            overflow: if own.overflow == Overflow::Default { self.limits.overflow } else { own.overflow },
        };
        Self { limits, ..self }
    }

    /// The keys of Apus that mean the same.
    pub fn keys(&self, kind: Kind) -> Vec<(&'static str, Value)> {
        let policy = match self.limits.overflow {
            Overflow::DiscardOld if kind == Kind::Topic => Some("drop-oldest"),
            Overflow::RejectIncoming if kind == Kind::Topic => Some("block"),
            _ => None,
        };
        let keys = [
            ("global", self.global.then(|| true.into())),
            ("consumer-mode", self.exclusive.then(|| "active-standby".into())),
            ("max-messages", self.limits.messages.map(Value::from)),
            ("max-bytes", self.limits.bytes.map(|bytes| show_size(bytes).into())),
            ("slow-subscriber", policy.map(Value::from)),
            // Unless it has a limit, EMS redelivers for ever.
            ("max-deliveries", Some(self.limits.deliveries.unwrap_or(0).into())),
        ];
        keys.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}
