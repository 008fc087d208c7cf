//! How objects look in a directory: RFC 2713 references, made of strings only.

use std::collections::{HashMap, HashSet};

use super::dn::Rdn;
use super::uri::without_passwords;
use crate::protocol::{Binding, BindingType};

const FACTORY: &str = "org.apache.qpid.jms.jndi.JNDIReferenceFactory";
const MARK: &str = "description";
/// How many hexadecimal digits end a mark.
pub const MARK_DIGITS: usize = 8;
/// What is read of an entry: the attributes of a `Reference` in its order, then the mark.
pub const ATTRIBUTES: [&str; 4] = ["javaClassName", "javaFactory", "javaReferenceAddress", MARK];

pub type Attributes<'a> = Vec<(&'a str, HashSet<&'a str>)>;
pub type Found = HashMap<String, Vec<String>>;

fn values<'a>(found: &'a Found, attribute: &str) -> &'a [String] {
    found.iter().find(|(name, _)| name.eq_ignore_ascii_case(attribute)).map_or(&[], |(_, values)| values)
}

/// The part of an entry that follows its object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference([Vec<String>; 3]);

impl Reference {
    pub fn to(binding: &Binding, omit_factory: bool) -> Self {
        let (class, property, value) = match binding.kind {
            BindingType::Queue => ("JmsQueue", "address", binding.address.clone()),
            BindingType::Topic => ("JmsTopic", "address", binding.address.clone()),
            BindingType::ConnectionFactory => {
                ("JmsConnectionFactory", "remoteURI", without_passwords(&binding.address))
            }
        };
        // The JDK takes a value that starts with the separator for a serialized object.
        let separator = if value.starts_with('#') { '|' } else { '#' };
        Self([
            vec![format!("org.apache.qpid.jms.{class}")],
            if omit_factory { vec![] } else { vec![FACTORY.into()] },
            vec![format!("{separator}0{separator}{property}{separator}{value}")],
        ])
    }

    pub fn read(found: &Found) -> Self {
        Self(std::array::from_fn(|index| values(found, ATTRIBUTES[index]).to_vec()))
    }

    /// An attribute that should be absent has no values.
    pub fn attributes(&self) -> Attributes<'_> {
        let values = self.0.iter().map(|values| values.iter().map(String::as_str).collect());
        ATTRIBUTES.into_iter().zip(values).collect()
    }

    pub fn new_entry<'a>(&'a self, rdn: &'a Rdn, mark: &'a str) -> Attributes<'a> {
        let mut classes = HashSet::from(["top", "javaContainer", "javaObject", "javaNamingReference"]);
        let mut attributes = self.attributes();
        attributes.retain(|(_, values)| !values.is_empty());
        if rdn.attribute != "cn" {
            classes.insert("extensibleObject");
            attributes.push((&rdn.attribute, [rdn.value.as_str()].into()));
        }
        attributes.extend([("objectClass", classes), ("cn", [&*rdn.value].into()), (MARK, [mark].into())]);
        attributes
    }
}

/// `apus:ROUTER:DIGITS`. The digits spread the entries evenly, so that they can be read in parts from a
/// directory whose size limit also holds for a paged search.
pub fn mark(router: &str, rdn: &Rdn) -> String {
    format!("apus:{router}:{:0MARK_DIGITS$x}", crc32fast::hash(rdn.value.as_bytes()))
}

/// Matches the router's entries whose mark goes on with `digits`. A directory ignores case, so check
/// the `owner` of each.
pub fn marked_filter(router: &str, digits: &str) -> String {
    format!("({MARK}=apus:{}:{digits}*)", ldap3::ldap_escape(router))
}

pub fn owner(found: &Found) -> Option<&str> {
    values(found, MARK).iter().find_map(|mark| Some(mark.strip_prefix("apus:")?.rsplit_once(':')?.0))
}

/// A missing step of the destination context, if its attribute says what kind of entry it is.
pub fn container(rdn: &Rdn) -> Option<Attributes<'_>> {
    let (classes, required): (&[&str], &[&str]) = match rdn.attribute.as_str() {
        "cn" => (&["top", "javaContainer"], &["cn"]),
        "ou" => (&["top", "organizationalUnit"], &["ou"]),
        "o" => (&["top", "organization"], &["o"]),
        "dc" => (&["top", "organization", "dcObject"], &["dc", "o"]),
        _ => return None,
    };
    let named = required.iter().map(|&attribute| (attribute, [rdn.value.as_str()].into()));
    Some(named.chain([("objectClass", classes.iter().copied().collect())]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(kind: BindingType, address: &str, omit_factory: bool) -> (Reference, Found) {
        let binding = Binding { kind, address: address.into(), router: "hq".into() };
        let (reference, rdn) = (Reference::to(&binding, omit_factory), Rdn::new("cn", "name").unwrap());
        let mark = mark("hq", &rdn);
        let attributes = reference.new_entry(&rdn, &mark).into_iter();
        let found = attributes
            .map(|(name, values)| (name.to_lowercase(), values.into_iter().map(String::from).collect()))
            .collect();
        (reference, found)
    }

    #[test]
    fn an_entry_reads_back_as_written_and_names_its_router() {
        let (reference, found) = written(BindingType::Queue, "orders@hq", false);
        assert_eq!(found["javaclassname"], ["org.apache.qpid.jms.JmsQueue"]);
        assert_eq!(found["javafactory"], [FACTORY]);
        assert_eq!(found["javareferenceaddress"], ["#0#address#orders@hq"]);
        assert_eq!((Reference::read(&found), owner(&found)), (reference, Some("hq")));
        assert_eq!(owner(&Found::from([(MARK.into(), vec!["the printer".into()])])), None);
    }

    #[test]
    fn a_value_never_starts_with_the_separator() {
        assert_eq!(written(BindingType::Topic, "#1", false).1["javareferenceaddress"], ["|0|address|#1"]);
    }

    #[test]
    fn a_factory_is_published_without_its_password_and_if_asked_without_java_factory() {
        let (_, found) = written(BindingType::ConnectionFactory, "amqp://h?jms.password=x", true);
        assert_eq!(found["javareferenceaddress"], ["#0#remoteURI#amqp://h"]);
        assert!(!found.contains_key("javafactory"));
    }
}
