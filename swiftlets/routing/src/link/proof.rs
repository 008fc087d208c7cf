//! How a router proves its name to a neighbour: by a certificate that holds it, or by their secret,
//! which never travels. No I/O.

use apus_kernel::services::PeerRules;
use apus_kernel::{Secret, Stream};
use apus_proto::route::{Hello, Proof};
use bytes::Bytes;
use ring::hmac;
use ring::rand::{SystemRandom, generate};

/// What TLS has established of a connection.
#[derive(Clone, Default)]
pub(crate) struct Evidence {
    certified_names: Vec<String>,
    /// Signed too, so that a router in the middle cannot pass a proof on as its own.
    binding: Option<[u8; 32]>,
}

pub(super) fn challenge() -> Bytes {
    generate::<[u8; 32]>(&SystemRandom::new())
        .expect("the system gives random numbers")
        .expose()
        .to_vec()
        .into()
}

fn key(secret: &Secret) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, secret.0.as_bytes())
}

impl Evidence {
    pub fn of(stream: &Stream) -> Self {
        Self { certified_names: stream.certified_names(), binding: stream.binding() }
    }

    fn statement(&self, prover: &Hello, checker: &Hello, prover_dialled: bool) -> Vec<u8> {
        let role: &[u8] = if prover_dialled { b"apus dialler" } else { b"apus listener" };
        let binding = self.binding.as_ref().map_or(&[][..], |binding| binding);
        let parts = [
            role,
            prover.router.as_bytes(),
            checker.router.as_bytes(),
            &prover.challenge,
            &checker.challenge,
            binding,
        ];
        parts
            .into_iter()
            .flat_map(|part| (part.len() as u32).to_be_bytes().into_iter().chain(part.iter().copied()))
            .collect()
    }

    pub(super) fn prove(&self, rules: &PeerRules, ours: &Hello, theirs: &Hello, dialled_here: bool) -> Proof {
        let sign = |secret| {
            hmac::sign(&key(secret), &self.statement(ours, theirs, dialled_here)).as_ref().to_vec().into()
        };
        Proof { mac: rules.secret.as_ref().map(sign).unwrap_or_default() }
    }

    pub(super) fn accepts(
        &self,
        proof: &Proof,
        rules: &PeerRules,
        ours: &Hello,
        theirs: &Hello,
        dialled_here: bool,
    ) -> bool {
        let statement = self.statement(theirs, ours, !dialled_here);
        self.certified_names.contains(&theirs.router)
            || rules.secret.iter().any(|secret| hmac::verify(&key(secret), &statement, &proof.mac).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_is_good_for_one_secret_direction_link_and_connection() {
        let hello =
            |router: &str| Hello { router: router.into(), challenge: challenge(), ..Hello::default() };
        let rules = |secret: &str| PeerRules { secret: Some(Secret(secret.into())), speaks_for: Vec::new() };
        let over = |binding| Evidence { binding, ..Evidence::default() };
        let (shop, hq, ours, tls) = (hello("shop"), hello("hq"), rules("ours"), over(Some([1; 32])));
        let proof = tls.prove(&ours, &shop, &hq, true);

        assert!(tls.accepts(&proof, &ours, &hq, &shop, false));
        assert!(!tls.accepts(&proof, &rules("another"), &hq, &shop, false));
        assert!(!tls.accepts(&proof, &ours, &shop, &hq, true), "reflected");
        assert!(!tls.accepts(&proof, &ours, &hello("hq"), &shop, false), "replayed");
        assert!(!over(Some([2; 32])).accepts(&proof, &ours, &hq, &shop, false), "relayed");
        assert!(!over(None).accepts(&proof, &ours, &hq, &shop, false), "relayed without TLS");
        let no_secret = PeerRules { secret: None, ..ours };
        assert!(!tls.accepts(&Proof::default(), &no_secret, &hq, &shop, false));
    }
}
