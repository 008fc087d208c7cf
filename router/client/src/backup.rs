//! A backup of a running router, as it arrives.

use apus_proto::admin::{BackupRequest, BackupResponse};
use tonic::Streaming;

use crate::{Client, Error, RouterUrl};

pub struct Backup {
    url: RouterUrl,
    pieces: Streaming<BackupResponse>,
}

impl Client {
    pub async fn backup(&self) -> Result<Backup, Error> {
        let pieces = self.answer(self.admin().backup(BackupRequest {}).await)?;
        Ok(Backup { url: self.url.clone(), pieces })
    }
}

impl Backup {
    /// The next bytes of a file in the journal's directory. `None` once the backup is complete.
    pub async fn next_piece(&mut self) -> Result<Option<BackupResponse>, Error> {
        self.pieces.message().await.map_err(|status| Error::in_call(&self.url, &status))
    }
}
