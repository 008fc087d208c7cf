//! What a directory's result codes (RFC 4511) mean for a replication, and what to do about them.

use ldap3::LdapResult;

pub const SUCCESS: u32 = 0;
pub const SIZE_LIMIT_EXCEEDED: u32 = 4;
pub const NO_SUCH_OBJECT: u32 = 32;
pub const ALREADY_EXISTS: u32 = 68;

/// Why a replication is down.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
    /// Trying again soon could lock the account.
    pub is_bad_password: bool,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { message, is_bad_password: false }
    }
}

fn lacks_schema(result: &LdapResult) -> bool {
    // OpenLDAP calls an unknown object class a value of invalid syntax.
    matches!(result.rc, 16 | 17) || result.rc == 21 && result.text.starts_with("objectClass")
}

/// Whether the other entries can be written all the same.
pub fn concerns_one_entry(result: &LdapResult) -> bool {
    matches!(result.rc, 19 | 21 | 34 | 64 | 66 | 122) && !lacks_schema(result)
}

pub fn cause(result: &LdapResult) -> String {
    let meaning = match result.rc {
        _ if lacks_schema(result) => "the directory lacks the Java schema of RFC 2713; load java.schema",
        4 | 11 => "a limit of the directory is too low; raise it for `bind-dn`",
        8 | 13 => "the directory wants a bind or encryption; set `bind-dn`, and use ldaps:// or `start-tls`",
        10 => &format!(
            "the directory gives a referral to {}, which is not followed; point `url` at the server that \
             holds the context and takes writes",
            result.refs.join(" or ")
        ),
        19 | 21 | 34 | 64 => "the directory does not accept the name or a value",
        NO_SUCH_OBJECT => "the entry above it is missing, or hidden from `bind-dn`",
        49 => "invalid credentials; check `bind-dn` and `password`",
        50 => "insufficient access; let `bind-dn` read and write below `destination-context`",
        51 | 52 => "the directory is busy or unavailable",
        53 => "the directory is unwilling; check that it holds `destination-context` and takes writes",
        66 => "there are entries below it",
        122 => "the entry is no longer this router's",
        _ => "the directory refuses",
    };
    let separator = if result.text.is_empty() { "" } else { ": " };
    format!("{meaning} (LDAP result {}{separator}{})", result.rc, result.text)
}

/// `action` goes after "cannot".
pub fn failure(action: &str, result: &LdapResult) -> Failure {
    Failure { message: format!("cannot {action}: {}", cause(result)), is_bad_password: result.rc == 49 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_class_stops_everything_and_a_bad_value_only_its_entry() {
        let invalid = |attribute| {
            let text = format!("{attribute}: value #0 invalid per syntax");
            LdapResult { rc: 21, matched: String::new(), text, refs: vec![], ctrls: vec![] }
        };
        assert!(!concerns_one_entry(&invalid("objectClass")));
        assert!(cause(&invalid("objectClass")).contains("Java schema"));
        assert!(concerns_one_entry(&invalid("cn")));
    }
}
