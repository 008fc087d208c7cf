//! Reads the files that the `tls` section names.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use apus_message::Timestamp;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use crate::schema::ConfiguredPath;

const EXPIRY_WARNING: Duration = Duration::from_secs(30 * 24 * 3600);

/// A reload reads these files again. See [TLS](security.md#tls).
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct TlsSettings {
    /// This router's certificate in PEM, followed by any intermediate ones. Its TLS ports show it, and so
    /// do its connectors. It needs `key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<ConfiguredPath>")]
    pub cert: Option<PathBuf>,
    /// The unencrypted private key of `cert`, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<ConfiguredPath>")]
    pub key: Option<PathBuf>,
    /// The authorities that vouch for clients and routers, in PEM. Without it the system's vouch for the
    /// routers that this one dials, and no client certificate is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<ConfiguredPath>")]
    pub ca: Option<PathBuf>,
    /// Revocation lists in PEM. A certificate whose authority has none there counts as not revoked. It
    /// needs `ca`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<ConfiguredPath>")]
    pub crl: Option<PathBuf>,
    /// Refuses, on every TLS port, whoever shows no certificate. It needs `ca`.
    pub require_client_cert: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CertificateStatus {
    /// The key that names its file: `cert` or `ca`.
    pub key: &'static str,
    pub subject: String,
    pub expires_at: Timestamp,
}

#[derive(Debug)]
pub struct TlsMaterial {
    pub(super) server: Option<ServerConfig>,
    pub(super) certificates: Vec<CertificateStatus>,
    chain: Vec<CertificateDer<'static>>,
    own: Option<Arc<SingleCertAndKey>>,
    roots: Option<Arc<RootCertStore>>,
    revoked: Vec<CertificateRevocationListDer<'static>>,
    clients: Option<Arc<dyn ClientCertVerifier>>,
    /// Made on first use, since reading the system's authorities would slow every start.
    servers: OnceLock<Result<Arc<WebPkiServerVerifier>, String>>,
}

/// The key of the `tls` section that is at fault, and what is wrong.
type Problem = (&'static str, String);

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The errors never quote the file, which may hold a private key.
fn read_pem<T: PemObject>(key: &'static str, file: Option<&Path>, what: &str) -> Result<Vec<T>, Problem> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let text =
        std::fs::read(file).map_err(|error| (key, format!("cannot read {}: {error}", file.display())))?;
    let objects = T::pem_slice_iter(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
    let objects = objects.collect::<Result<Vec<_>, _>>().ok().filter(|objects| !objects.is_empty());
    objects.ok_or_else(|| (key, format!("{} holds no {what} in PEM", file.display())))
}

fn status(key: &'static str, certificate: &CertificateDer<'_>) -> Result<CertificateStatus, Problem> {
    let (_, parsed) = X509Certificate::from_der(certificate)
        .map_err(|error| (key, format!("a certificate is malformed: {error}")))?;
    let expires_at = Timestamp(parsed.validity().not_after.timestamp().max(0) as u64 * 1000);
    Ok(CertificateStatus { key, subject: parsed.subject().to_string(), expires_at })
}

/// Its common names and DNS names.
pub(super) fn names_in(certificate: &CertificateDer<'_>) -> Vec<String> {
    let Ok((_, parsed)) = X509Certificate::from_der(certificate) else { return Vec::new() };
    let common = parsed.subject().iter_common_name().filter_map(|name| name.as_str().ok());
    let alternatives = parsed.subject_alternative_name().ok().flatten().into_iter();
    let dns =
        alternatives.flat_map(|extension| &extension.value.general_names).filter_map(|name| match name {
            GeneralName::DNSName(name) => Some(*name),
            _ => None,
        });
    common.chain(dns).map(Into::into).collect()
}

impl TlsMaterial {
    pub fn load(settings: &TlsSettings) -> Result<Arc<Self>, Problem> {
        let chain: Vec<CertificateDer<'_>> = read_pem("cert", settings.cert.as_deref(), "certificate")?;
        let authorities: Vec<CertificateDer<'_>> = read_pem("ca", settings.ca.as_deref(), "certificate")?;
        let key: Option<PrivateKeyDer<'_>> =
            read_pem("key", settings.key.as_deref(), "unencrypted private key")?.pop();
        let revoked = read_pem("crl", settings.crl.as_deref(), "revocation list")?;
        let own_status = chain.iter().map(|certificate| status("cert", certificate));
        let certificates = own_status.chain(authorities.iter().map(|certificate| status("ca", certificate)));
        let certificates = certificates.collect::<Result<_, _>>()?;

        let own = match (key, chain.is_empty()) {
            (None, true) => None,
            (None, false) => return Err(("cert", "`cert` needs a `key`".into())),
            (Some(_), true) => return Err(("key", "`key` needs a `cert`".into())),
            (Some(key), false) => {
                let unusable =
                    |error| ("key", format!("it is not the key of `cert`, or of an unknown kind: {error}"));
                Some(Arc::new(SingleCertAndKey::from(
                    CertifiedKey::from_der(chain.clone(), key, &provider()).map_err(unusable)?,
                )))
            }
        };
        let mut roots = RootCertStore::empty();
        authorities
            .into_iter()
            .try_for_each(|authority| roots.add(authority))
            .map_err(|error| ("ca", error.to_string()))?;
        let roots = (!roots.is_empty()).then(|| Arc::new(roots));
        if roots.is_none() && (settings.require_client_cert || settings.crl.is_some()) {
            return Err((
                if settings.crl.is_some() { "crl" } else { "require-client-cert" },
                "it needs a `ca`".into(),
            ));
        }
        let verifier = |roots| {
            let builder = WebPkiClientVerifier::builder_with_provider(roots, provider());
            let builder = builder.with_crls(revoked.clone()).allow_unknown_revocation_status();
            if settings.require_client_cert { builder } else { builder.allow_unauthenticated() }.build()
        };
        let clients = roots.clone().map(verifier).transpose().map_err(|error| ("crl", error.to_string()))?;
        let server = own.clone().map(|own| {
            ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()
                .expect("ring supports them")
                .with_client_cert_verifier(
                    clients.clone().unwrap_or_else(WebPkiClientVerifier::no_client_auth),
                )
                .with_cert_resolver(own)
        });
        Ok(Arc::new(Self {
            server,
            certificates,
            chain,
            own,
            roots,
            revoked,
            clients,
            servers: OnceLock::new(),
        }))
    }

    /// The keys whose files hold something else for `other`.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let [roots, other_roots] = [self, other].map(|it| it.roots.as_ref().map(|store| &store.roots));
        let keys = [
            ("cert", self.chain != other.chain),
            ("ca", roots != other_roots),
            ("crl", self.revoked != other.revoked),
        ];
        keys.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }

    pub fn can_listen(&self) -> bool {
        self.server.is_some()
    }

    fn servers(&self) -> Result<Arc<WebPkiServerVerifier>, String> {
        let system_roots = || {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Arc::new(roots)
        };
        let build = || {
            let builder = WebPkiServerVerifier::builder_with_provider(
                self.roots.clone().unwrap_or_else(system_roots),
                provider(),
            );
            let verifier = builder.with_crls(self.revoked.clone()).allow_unknown_revocation_status().build();
            verifier.map_err(|error| format!("nobody vouches for servers ({error}); name a `ca`"))
        };
        self.servers.get_or_init(build).clone()
    }

    /// For a connection that this side opens.
    pub fn client(&self) -> Result<ClientConfig, String> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.expect("ring supports them").with_webpki_verifier(self.servers()?);
        Ok(match self.own.clone() {
            Some(own) => builder.with_client_cert_resolver(own),
            None => builder.with_no_client_auth(),
        })
    }

    /// Whether a peer would have been let in at that time. It is a server if it was dialled as `host`.
    pub(super) fn verify(
        &self,
        chain: &[CertificateDer<'_>],
        host: Option<&ServerName<'_>>,
        at: UnixTime,
    ) -> Result<(), String> {
        let verified = match (chain.split_first(), host, &self.clients) {
            (Some((own, rest)), Some(host), _) => {
                self.servers()?.verify_server_cert(own, rest, host, &[], at).map(drop)
            }
            (Some((own, rest)), None, Some(clients)) => clients.verify_client_cert(own, rest, at).map(drop),
            (Some(_), None, None) => return Err("`tls.ca` is no longer set".into()),
            (None, _, clients) if clients.iter().any(|clients| clients.client_auth_mandatory()) => {
                Err(rustls::Error::NoCertificatesPresented)
            }
            (None, ..) => Ok(()),
        };
        verified.map_err(|error| error.to_string())
    }

    pub(super) fn warn_of_expiry(&self) {
        let soon = Timestamp::now().after(EXPIRY_WARNING);
        for CertificateStatus { key, subject, expires_at } in
            self.certificates.iter().filter(|it| it.expires_at < soon)
        {
            let end = humantime::format_rfc3339_seconds(
                std::time::UNIX_EPOCH + Duration::from_millis(expires_at.0),
            );
            tracing::warn!(
                "the certificate {subject:?} in `tls.{key}` is valid only until {end}; renew it, and reload"
            );
        }
    }
}
