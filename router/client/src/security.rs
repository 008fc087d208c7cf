//! How a client proves who it is, and whom it trusts.

use base64::prelude::{BASE64_STANDARD, Engine};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};
use tonic::{Request, Status};

/// Certificates and keys are in PEM, and count for `https` URLs.
#[derive(Clone, Default)]
pub struct Security {
    /// A user's name and password.
    pub login: Option<(String, String)>,
    /// Who vouches for the router, in place of the system's authorities.
    pub ca: Option<Vec<u8>>,
    /// The client's certificate and its key.
    pub certificate: Option<(Vec<u8>, Vec<u8>)>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot set TLS up: {0}; check the files of the authority, the certificate and the key")]
pub struct SecurityError(pub(crate) String);

impl Security {
    pub(crate) fn tls(&self) -> ClientTlsConfig {
        let tls = match &self.ca {
            Some(ca) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ca)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        self.certificate.iter().fold(tls, |tls, (cert, key)| tls.identity(Identity::from_pem(cert, key)))
    }

    pub(crate) fn authorization(&self) -> Authorization {
        Authorization(self.login.as_ref().map(|(user, password)| {
            let header = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
            let mut header = AsciiMetadataValue::try_from(header).expect("base64 is ASCII");
            header.set_sensitive(true);
            header
        }))
    }
}

/// Adds the login to each call.
#[derive(Clone, Debug)]
pub(crate) struct Authorization(Option<AsciiMetadataValue>);

impl Interceptor for Authorization {
    fn call(&mut self, mut call: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = self.0.clone() {
            call.metadata_mut().insert("authorization", header);
        }
        Ok(call)
    }
}
