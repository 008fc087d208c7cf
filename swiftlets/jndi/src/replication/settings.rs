//! One entry of `jndi.replications`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use apus_kernel::schema::ConfiguredPath;
use apus_kernel::{Secret, Span};
use apus_message::schema;
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use url::Url;

use super::dn::{Dn, Rdn};

const DEFAULT_CONTEXT: &str = "java:/comp/env/jms";

/// Each has either `url` or `file`. Beside `file`, only `enabled` and `keepalive-interval` apply. One whose
/// keys a reload leaves alone keeps its connection.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ReplicationSettings {
    /// Nothing is written until it is `true`.
    pub enabled: bool,
    /// The directory: `ldap://HOST[:PORT][/BASE-DN]`, or `ldaps://` for TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::text("URL", format!(r"\s*{}://.+", schema::any_case("ldaps?"))))]
    pub url: Option<String>,
    /// In place of `url`: a [properties file](ldap.md#a-properties-file) for Qpid JMS's own context.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "display_path")]
    #[schemars(with = "Option<ConfiguredPath>")]
    pub file: Option<PathBuf>,
    /// The name for a simple bind, with `password`. Without it the bind is anonymous.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bind_dn: Option<String>,
    /// The password of `bind-dn`. Without TLS it crosses the network as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Secret>,
    /// [Where the entries go](ldap.md#the-context): a DN, or a path that becomes nested entries under the
    /// URL's base DN.
    pub destination_context: String,
    /// What goes before every name: an attribute, `=`, and any text, as in `cn=hq-`.
    pub name_prefix: String,
    /// How often the directory or the file is checked.
    pub keepalive_interval: Span,
    /// The name that the check looks up, after the prefix. It need not exist.
    pub keepalive_lookup_name: String,
    /// Encrypts an `ldap://` connection before the bind, or fails.
    pub start_tls: bool,
    /// The certificates to trust, in PEM, in place of the system's. It is read for each connection, and the
    /// host name is always checked.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "display_path")]
    #[schemars(with = "Option<ConfiguredPath>")]
    pub ca: Option<PathBuf>,
    /// The time for connecting, and for each operation.
    pub timeout: Span,
    /// Leaves `javaFactory` out of the entries, so that the application's own object factory is asked; see
    /// [newer JDKs](ldap.md#newer-jdks).
    pub omit_java_factory: bool,
}

impl Default for ReplicationSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            url: None,
            file: None,
            bind_dn: None,
            password: None,
            destination_context: DEFAULT_CONTEXT.into(),
            name_prefix: "cn=".into(),
            keepalive_interval: Span::seconds(60),
            keepalive_lookup_name: "test".into(),
            start_tls: false,
            ca: None,
            timeout: Span::seconds(10),
            omit_java_factory: false,
        }
    }
}

/// Serde refuses a path that is not UTF-8, which the directory of the configuration may be.
fn display_path<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(serializer)
}

#[derive(Debug)]
pub(super) enum Target {
    Directory(Box<Directory>),
    File(PathBuf),
}

/// The settings of a directory, checked and parsed.
#[derive(Debug)]
pub(super) struct Directory {
    pub url: Url,
    pub credentials: Option<(String, Secret)>,
    pub context: Dn,
    pub prefix: Rdn,
    pub keepalive_name: String,
    pub start_tls: bool,
    pub ca: Option<PathBuf>,
    pub timeout: Duration,
    pub omit_java_factory: bool,
}

impl Directory {
    pub fn is_encrypted(&self) -> bool {
        self.start_tls || self.url.scheme() == "ldaps"
    }
}

impl ReplicationSettings {
    pub fn check(&self) -> Result<(), String> {
        self.target().map(drop)
    }

    /// Makes relative paths start at `base`.
    pub fn anchor_paths(&mut self, base: &Path) {
        for path in [&mut self.file, &mut self.ca].into_iter().flatten() {
            *path = base.join(&path);
        }
    }

    pub(super) fn target(&self) -> Result<Target, String> {
        match (&self.url, &self.file) {
            (Some(url), None) => Ok(Target::Directory(Box::new(self.directory(url)?))),
            (None, Some(file)) => {
                let Self { enabled, keepalive_interval, .. } = *self;
                if *self
                    != (Self { enabled, keepalive_interval, file: Some(file.clone()), ..Self::default() })
                {
                    return Err("beside `file`, only `enabled` and `keepalive-interval` apply; \
                                the other keys are for a directory"
                        .into());
                }
                Ok(Target::File(file.clone()))
            }
            _ => Err("give either `url`, for an LDAP directory, or `file`, for a properties file".into()),
        }
    }

    fn directory(&self, url: &str) -> Result<Directory, String> {
        let (url, base) = parse_url(url)?;
        let credentials = match (&self.bind_dn, &self.password) {
            (None, None) => None,
            (Some(dn), Some(password)) if !password.0.is_empty() => Some((dn.clone(), password.clone())),
            // A directory may take a name without a password for an anonymous bind.
            (Some(_), _) => return Err("`bind-dn` needs a `password` that is not empty".into()),
            (None, Some(_)) => return Err("`password` needs a `bind-dn`".into()),
        };
        let prefix = self.name_prefix.split_once('=').and_then(|(name, text)| Rdn::new(name, text).ok());
        let directory = Directory {
            context: parse_context(self.destination_context.trim(), &base)?,
            prefix: prefix.ok_or_else(|| {
                format!("`name-prefix` is `{}`; it must start with an attribute, as `cn=`", self.name_prefix)
            })?,
            url,
            credentials,
            keepalive_name: self.keepalive_lookup_name.clone(),
            start_tls: self.start_tls,
            ca: self.ca.clone(),
            timeout: self.timeout.0,
            omit_java_factory: self.omit_java_factory,
        };
        if directory.start_tls && directory.url.scheme() == "ldaps" {
            Err("`start-tls` is for an ldap:// URL; ldaps:// is encrypted from the start".into())
        } else if directory.ca.is_some() && !directory.is_encrypted() {
            Err("`ca` has no effect without TLS; use an ldaps:// URL or set `start-tls: true`".into())
        } else if directory.keepalive_name.trim().is_empty() {
            Err("`keepalive-lookup-name` is empty; any name will do, such as `test`".into())
        } else {
            Ok(directory)
        }
    }
}

/// The errors do not repeat the URL, which may hold a password.
fn parse_url(text: &str) -> Result<(Url, Dn), String> {
    const FORM: &str = "write it as ldap://HOST[:PORT][/BASE-DN], or with ldaps://";
    let url = Url::parse(text).map_err(|error| format!("`url` cannot be read ({error}); {FORM}"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("`url` holds credentials; give them as `bind-dn` and `password`".into());
    }
    let has_host = url.host_str().is_some_and(|host| !host.is_empty());
    if !matches!(url.scheme(), "ldap" | "ldaps") || !has_host || url.query().or(url.fragment()).is_some() {
        return Err(format!("`url` is not that of a directory; {FORM}"));
    }
    let base = Dn::parse(&percent_decode_str(url.path().trim_matches('/')).decode_utf8_lossy());
    Ok((url, base.map_err(|cause| format!("the base DN in `url`: {cause}"))?))
}

fn parse_context(text: &str, base: &Dn) -> Result<Dn, String> {
    if text.contains('=') && !text.starts_with("java:") {
        return Ok(Dn::parse(text).map_err(|cause| format!("`destination-context`: {cause}"))?.within(base));
    }
    if base.0.is_empty() {
        return Err(format!(
            "`destination-context` is `{text}`, which goes under the URL's base DN, and `url` has none; \
             end it with one, such as /dc=example,dc=org, or give the context as a DN"
        ));
    }
    let steps = text.strip_prefix("java:").unwrap_or(text).rsplit('/').filter(|step| !step.is_empty());
    let steps = steps.map(|step| Rdn { attribute: "cn".into(), value: step.into() });
    Ok(Dn(steps.chain(base.0.iter().cloned()).collect()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn settings(keys: Value) -> ReplicationSettings {
        serde_json::from_value(keys).unwrap()
    }

    #[test]
    fn a_context_is_a_dn_or_a_path_under_the_base() {
        for (url, context, dn) in [
            ("ldap://h/dc=example,dc=org", DEFAULT_CONTEXT, "cn=jms,cn=env,cn=comp,dc=example,dc=org"),
            ("ldap://h/o=My%20Firm", "apps/a,b", r"cn=a\2cb,cn=apps,o=My Firm"),
            ("ldap://h:3890", "ou=jms,dc=example,dc=org", "ou=jms,dc=example,dc=org"),
            ("ldaps://h/dc=org", "ou=jms", "ou=jms,dc=org"),
        ] {
            let directory = settings(json!({"destination-context": context})).directory(url).unwrap();
            assert_eq!(directory.context.to_string(), dn);
        }
    }

    #[test]
    fn keys_that_cannot_work_are_refused_with_the_cause() {
        let url = "ldap://h/dc=org";
        for (keys, cause) in [
            (json!({}), "either `url`"),
            (json!({"url": url, "file": "f"}), "either `url`"),
            (json!({"file": "f", "start-tls": true}), "for a directory"),
            (json!({"url": "http://h"}), "ldap://HOST"),
            (json!({"url": "ldap:///dc=org"}), "ldap://HOST"),
            (json!({"url": "ldap://h"}), "`url` has none"),
            (json!({"url": url, "bind-dn": "cn=a", "password": ""}), "not empty"),
            (json!({"url": url, "password": "p"}), "needs a `bind-dn`"),
            (json!({"url": url, "name-prefix": "jms-"}), "as `cn=`"),
            (json!({"url": url, "ca": "ca.pem"}), "without TLS"),
            (json!({"url": "ldaps://h/dc=org", "start-tls": true}), "from the start"),
        ] {
            let problem = settings(keys).check().unwrap_err();
            assert!(problem.contains(cause), "{problem}");
        }
    }

    #[test]
    fn the_password_never_shows() {
        let good = settings(json!({"url": "ldap://h/dc=org", "bind-dn": "cn=a", "password": "s3cret"}));
        let problem = settings(json!({"url": "ldap://a:s3cret@h"})).check().unwrap_err();
        let shown = format!("{good:?} {:?} {} {problem}", good.target().unwrap(), json!(good));
        assert!(shown.contains("(hidden)") && !shown.contains("s3cret"), "{shown}");
    }
}
