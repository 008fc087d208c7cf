//! The `tls` and `auth` sections, with the files that they name.

use std::sync::Arc;

use apus_kernel::{TlsMaterial, TlsSettings};

use super::error::Problem;
use super::keys::Keys;
use super::tree::Node;

pub fn read_secrets(keys: &mut Keys, root: &Node) -> Result<(), Problem> {
    let completed = keys.auth.complete(|path| &root.source_of(&[&["auth"], path].concat()).directory);
    completed
        .map_err(|(path, problem)| path.iter().rfold(Problem::at(&[], problem), Problem::under).under("auth"))
}

pub fn read_certificates(keys: &mut Keys, root: &Node) -> Result<Arc<TlsMaterial>, Problem> {
    let TlsSettings { cert, key, ca, crl, .. } = &mut keys.tls;
    for (name, file) in [("cert", cert), ("key", key), ("ca", ca), ("crl", crl)] {
        *file = file.take().map(|file| root.source_of(&["tls", name]).directory.join(file));
    }
    let material =
        TlsMaterial::load(&keys.tls).map_err(|(key, problem)| Problem::at(&["tls", key], problem))?;
    let listeners = [
        ("amqp", keys.amqp.tls),
        ("grpc", keys.grpc.tls),
        ("management", keys.management.tls),
        ("routing", keys.routing.tls),
    ];
    match listeners.into_iter().find(|(_, tls)| *tls && !material.can_listen()) {
        Some((section, _)) => {
            Err(Problem::at(&[section, "tls"], "it needs `cert` and `key` in the `tls` section"))
        }
        None => Ok(material),
    }
}
