//! Streams a backup. The router writes no file for it, and reads no faster than the client does.

use std::sync::Arc;
use std::time::Duration;

use apus_kernel::Context;
use apus_kernel::services::{BackupPiece, Store};
use apus_proto::admin::BackupResponse;
use tokio::sync::Semaphore;
use tonic::Status;

use crate::responses::{self, ResponseStream, Responses};
use crate::status;

const MAX_BACKUPS: usize = 4;
/// A backup keeps segments on the disk, so a client that stops reading loses it.
const STALL_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Backups {
    context: Context,
    places: Arc<Semaphore>,
}

impl Backups {
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), places: Arc::new(Semaphore::new(MAX_BACKUPS)) }
    }

    pub fn begin(&self) -> Result<ResponseStream<BackupResponse>, Status> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| {
            Status::resource_exhausted(format!("{MAX_BACKUPS} backups are under way; wait for one to end"))
        })?;
        let (context, (responses, stream)) = (self.context.clone(), responses::channel(None));
        self.context.spawn(async move {
            let outcome = copy(&context, &responses).await;
            drop(place);
            match &outcome {
                Ok(bytes) => tracing::info!("sent a backup of {bytes} bytes"),
                Err(status) => tracing::warn!("a backup has failed: {}", status.message()),
            }
            responses::end(responses, outcome.map(drop)).await;
        });
        Ok(stream)
    }
}

async fn copy(context: &Context, responses: &Responses<BackupResponse>) -> Result<usize, Status> {
    let (mut backup, mut total) = (context.service::<dyn Store>().backup(), 0);
    loop {
        let piece;
        (piece, backup) =
            context.blocking(move || (backup.next_piece(), backup)).await.ok_or_else(status::stopping)?;
        let piece = piece.map_err(|error| Status::failed_precondition(error.to_string()))?;
        let Some(BackupPiece { file, bytes }) = piece else { return Ok(total) };
        total += bytes.len();
        match tokio::time::timeout(STALL_TIMEOUT, responses.send(vec![Ok(BackupResponse { file, bytes })]))
            .await
        {
            Ok(Ok(())) => {}
            Ok(Err(_)) => return Err(Status::cancelled("the client has left")),
            Err(_) => return Err(Status::failed_precondition("the client read nothing for five minutes")),
        }
    }
}
