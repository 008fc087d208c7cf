//! A network's own authority, and the certificates that it gives to routers.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, date_time_ymd,
};
use x509_parser::pem::parse_x509_pem;

use super::host::LOCALHOST;
use super::network::Site;
use super::users::random_hex;
use crate::commands::Outcome;

const DAY: Duration = Duration::from_secs(24 * 3600);
const AUTHORITY_DAYS: u32 = 20 * 365;
/// The most that Apple's systems accept of a server, whoever vouches for it.
const ROUTER_DAYS: u32 = 825;

pub struct Authority {
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

/// In PEM.
pub struct Issued {
    pub certificate: String,
    pub key: String,
    /// As `2030-12-31`.
    pub last_day: String,
}

fn parameters(common_name: &str, hosts: Vec<String>, days: u32) -> Outcome<CertificateParams> {
    let mut parameters = CertificateParams::new(hosts)?;
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    // From yesterday, for sites whose clocks are behind.
    parameters.not_before = date_time_ymd(1970, 1, 1) + SystemTime::now().duration_since(UNIX_EPOCH)? - DAY;
    parameters.not_after = parameters.not_before + DAY * (days - 1);
    Ok(parameters)
}

impl Authority {
    pub fn create() -> Outcome<Self> {
        // Trust stores tell authorities apart by name.
        let name = format!("Apus network {}", random_hex::<4>()?);
        let mut parameters = parameters(&name, Vec::new(), AUTHORITY_DAYS)?;
        parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let certificate = parameters.self_signed(&key)?.pem();
        Ok(Self { certificate, issuer: Issuer::new(parameters, key) })
    }

    pub fn from_pem(certificate: String, key: &str) -> Outcome<Self> {
        let key = KeyPair::from_pem(key).map_err(|_| "ca.key holds no unencrypted private key in PEM")?;
        let malformed = "ca.pem holds no certificate in PEM";
        let (_, pem) = parse_x509_pem(certificate.as_bytes()).map_err(|_| malformed)?;
        // Its certificates would otherwise fail only at the sites, when they are shown.
        if pem.parse_x509().map_err(|_| malformed)?.public_key().subject_public_key.data
            != key.public_key_raw()
        {
            return Err("ca.key is not the key of ca.pem".into());
        }
        let issuer = Issuer::from_ca_cert_pem(&certificate, key).map_err(|_| malformed)?;
        Ok(Self { certificate, issuer })
    }

    pub fn key(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    /// It also names loopback, for commands on the router's own machine, probes and forwarded ports.
    pub fn issue(&self, site: &Site) -> Outcome<Issued> {
        let host = site.host.to_string();
        let mut hosts = Vec::from([LOCALHOST, "127.0.0.1"].map(String::from));
        hosts.retain(|other| *other != host);
        hosts.insert(0, host);
        let mut parameters = parameters(site.name.as_str(), hosts, ROUTER_DAYS)?;
        parameters.is_ca = IsCa::ExplicitNoCa;
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        parameters.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        parameters.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        Ok(Issued {
            certificate: parameters.signed_by(&key, &self.issuer)?.pem(),
            key: key.serialize_pem(),
            last_day: parameters.not_after.date().to_string(),
        })
    }
}
