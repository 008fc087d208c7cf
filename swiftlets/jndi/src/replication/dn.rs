//! Distinguished names as RFC 4514 writes them.

use std::fmt;

/// One step of a DN. The attribute is in lower case, and the value holds no escapes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rdn {
    pub attribute: String,
    pub value: String,
}

impl Rdn {
    pub fn new(attribute: &str, value: impl Into<String>) -> Result<Self, String> {
        let attribute = attribute.trim().to_ascii_lowercase();
        let is_name = attribute.starts_with(|c: char| c.is_ascii_alphabetic())
            && attribute.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        match is_name {
            true => Ok(Self { attribute, value: value.into() }),
            false => Err(format!("`{attribute}` is no attribute's name")),
        }
    }

    /// Equal for names that a directory takes for the same: it ignores case and repeated spaces.
    pub fn folded(&self) -> String {
        let words: Vec<_> = self.value.split_whitespace().collect();
        format!("{}={}", self.attribute, words.join(" ").to_lowercase())
    }
}

impl fmt::Display for Rdn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}", self.attribute, ldap3::dn_escape(&self.value))
    }
}

/// The entry's own step comes first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dn(pub Vec<Rdn>);

impl Dn {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut steps, mut rest) = (Vec::new(), text.trim_start());
        while !rest.is_empty() {
            let (step, after) = first_step(rest).map_err(|cause| format!("`{text}` is not a DN: {cause}"))?;
            steps.push(step);
            rest = after;
        }
        Ok(Self(steps))
    }

    /// This DN if it lies within `base` already, and else this DN below `base`.
    pub fn within(mut self, base: &Self) -> Self {
        let folded = |dn: &Self| dn.0.iter().map(Rdn::folded).collect::<Vec<_>>();
        if !folded(&self).ends_with(&folded(base)) {
            self.0.extend_from_slice(&base.0);
        }
        self
    }
}

impl fmt::Display for Dn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.iter().map(Rdn::to_string).collect::<Vec<_>>().join(","))
    }
}

/// Reads a DN's first step, and gives what follows its comma.
pub fn first_step(dn: &str) -> Result<(Rdn, &str), String> {
    let (attribute, text) = dn.split_once('=').ok_or_else(|| format!("`{}` lacks an `=`", dn.trim()))?;
    let text = text.trim_start_matches(' ');
    let (bytes, mut at) = (text.as_bytes(), 0);
    // Spaces at the end count only if they are escaped.
    let (mut value, mut significant) = (Vec::new(), 0);
    let digit = |at: usize| char::from(*bytes.get(at)?).to_digit(16);
    while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b',') {
        let (meant, length) = match (byte, digit(at + 1).zip(digit(at + 2))) {
            (b'\\', Some((high, low))) => ((high * 16 + low) as u8, 3),
            (b'\\', None) => (*bytes.get(at + 1).ok_or("it ends in a backslash")?, 2),
            (b'+' | b'"' | b';', _) => return Err(format!("write `{0}` as `\\{0}`", char::from(byte))),
            _ => (byte, 1),
        };
        value.push(meant);
        if byte != b' ' {
            significant = value.len();
        }
        at += length;
    }
    value.truncate(significant);
    match String::from_utf8(value) {
        Ok(value) if value.is_empty() => Err(format!("`{}=` has no value", attribute.trim())),
        Ok(value) => Ok((Rdn::new(attribute, value)?, text.get(at + 1..).unwrap_or_default().trim_start())),
        Err(_) => Err("its escapes are not UTF-8".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_comes_back_unchanged() {
        for value in ["a,b", "a+b=c", "#1", " padded ", "two  spaces", "café/thé", "\\2C", "\"<;>\"", "\\"]
        {
            let dn = Dn(vec![Rdn::new("cn", value).unwrap(), Rdn::new("dc", "org").unwrap()]);
            assert_eq!(Dn::parse(&dn.to_string()), Ok(dn));
        }
    }

    #[test]
    fn spacing_case_and_both_kinds_of_escape_are_read() {
        let dn = Dn::parse(r" OU = Sales\, EU , dc=caf\C3\A9 ").unwrap();
        assert_eq!(dn.to_string(), r"ou=Sales\2c EU,dc=café");
    }

    #[test]
    fn what_is_no_dn_is_refused_with_the_cause() {
        for (text, cause) in [
            ("ou=jms,example", "`example` lacks an `=`"),
            ("ou=,dc=org", "has no value"),
            ("ou=a+cn=b", r"write `+` as `\+`"),
            ("ou=a,,dc=org", "no attribute's name"),
            (r"ou=\ff", "not UTF-8"),
            (r"ou=a\", "backslash"),
        ] {
            assert!(Dn::parse(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_base_is_added_only_once() {
        let within = |dn| Dn::parse(dn).unwrap().within(&Dn::parse("dc=org").unwrap()).to_string();
        assert_eq!([within("ou=jms"), within("ou=jms,DC=Org")], ["ou=jms,dc=org", "ou=jms,dc=Org"]);
    }
}
