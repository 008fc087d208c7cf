//! Hashing passwords, and comparing them without telling by the time taken where they differ.

use apus_kernel::Secret;
use argon2::{Algorithm, Argon2, Params, PasswordHash, PasswordHasher, PasswordVerifier};
use ring::hmac;
use ring::rand::SystemRandom;

/// Each login that is being checked takes this much.
const MAX_HASH_KIBIBYTES: u32 = 256 << 10;

/// Argon2id with a random salt, as a PHC string.
pub fn hash_password(password: &Secret) -> String {
    Argon2::default()
        .hash_password(password.0.as_bytes())
        .expect("the system gives random numbers")
        .to_string()
}

pub(crate) fn check_hash(hash: &Secret) -> Result<(), String> {
    let hash = PasswordHash::new(&hash.0)
        .ok()
        .filter(|hash| hash.hash.is_some() && hash.algorithm.as_str().parse::<Algorithm>().is_ok());
    match hash.and_then(|hash| Params::try_from(&hash).ok()) {
        Some(params) if params.m_cost() <= MAX_HASH_KIBIBYTES => Ok(()),
        Some(_) => Err(format!("its `password-hash` asks for more than {} MiB", MAX_HASH_KIBIBYTES >> 10)),
        None => {
            Err("its `password-hash` is no argon2 hash; make one with `apus passwd`, and put it in quotes"
                .into())
        }
    }
}

/// Slow on purpose.
pub(crate) fn matches_hash(password: &Secret, hash: &Secret) -> bool {
    PasswordHash::new(&hash.0)
        .is_ok_and(|hash| Argon2::default().verify_password(password.0.as_bytes(), &hash).is_ok())
}

/// Recognises passwords that are known to be good, by a key that never leaves this process.
pub(crate) struct Fingerprints(hmac::Key);

impl Fingerprints {
    pub fn new() -> Self {
        Self(
            hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new())
                .expect("the system gives random numbers"),
        )
    }

    pub fn of(&self, password: &Secret) -> hmac::Tag {
        hmac::sign(&self.0, password.0.as_bytes())
    }

    pub fn matches(&self, password: &Secret, fingerprint: &hmac::Tag) -> bool {
        hmac::verify(&self.0, password.0.as_bytes(), fingerprint.as_ref()).is_ok()
    }
}
