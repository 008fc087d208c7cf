//! A backup of a running router, as it arrives.

use crate::admin::{BackupRequest, BackupResponse, Responses};
use crate::{Client, Error};

pub struct Backup(Responses<BackupResponse>);

impl Client {
    pub async fn backup(&self) -> Result<Backup, Error> {
        self.admin_stream(BackupRequest {}).await.map(Backup)
    }
}

impl Backup {
    /// The next bytes of a file in the journal's directory. `None` once the backup is complete.
    pub async fn next_piece(&mut self) -> Result<Option<BackupResponse>, Error> {
        self.0.next().await
    }
}
