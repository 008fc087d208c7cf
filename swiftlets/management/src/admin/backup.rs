//! Streams a backup. The router writes no file for it, and reads no faster than the client does.

use std::sync::Arc;
use std::time::Duration;

use apus_kernel::Context;
use apus_kernel::services::{AdminError, BackupPiece, Code, Right, Store};
use apus_proto::admin::{BackupRequest, BackupResponse};
use futures_util::{Stream, stream};
use tokio::sync::{Semaphore, mpsc};

use super::{Answer, Call, Method, Needs};

const MAX_BACKUPS: usize = 4;
/// A backup keeps segments on the disk, so a client that stops reading loses it.
const STALL_TIMEOUT: Duration = Duration::from_secs(300);

/// The end is said in so many words, so that a backup whose task is cut off can never look complete.
type Pieces = mpsc::Sender<Answer<Option<BackupResponse>>>;

pub(super) fn methods() -> Vec<Method> {
    let places = Arc::new(Semaphore::new(MAX_BACKUPS));
    let backup = move |call, _: BackupRequest| begin(call, places.clone());
    vec![Method::streaming(Needs::Router(Right::Administer), backup).audited()]
}

async fn begin(call: Call, places: Arc<Semaphore>) -> Answer<impl Stream<Item = Answer<BackupResponse>>> {
    let place = places.try_acquire_owned().map_err(|_| {
        AdminError::new(
            Code::ResourceExhausted,
            format!("{MAX_BACKUPS} backups are under way; wait for one to end"),
        )
    })?;
    let (context, (pieces, received)) = (call.context.clone(), mpsc::channel(1));
    call.context.spawn(async move {
        let outcome = copy(&context, &pieces).await;
        drop(place);
        match &outcome {
            Ok(bytes) => tracing::info!("sent a backup of {bytes} bytes"),
            Err(error) => tracing::warn!("a backup has failed: {error}"),
        }
        // It fails only if the client has left, and then nobody is there to be told.
        let _ = pieces.send(outcome.map(|_| None)).await;
    });
    Ok(stream::try_unfold(received, |mut received| async move {
        let piece = received.recv().await.unwrap_or_else(|| Err(AdminError::stopping()));
        piece.map(|piece| piece.map(|piece| (piece, received)))
    }))
}

async fn copy(context: &Context, pieces: &Pieces) -> Answer<usize> {
    let (mut backup, mut total) = (context.service::<dyn Store>().backup(), 0);
    loop {
        let piece;
        (piece, backup) =
            context.blocking(move || (backup.next_piece(), backup)).await.ok_or_else(AdminError::stopping)?;
        let Some(BackupPiece { file, bytes }) = piece.map_err(AdminError::precondition)? else {
            return Ok(total);
        };
        total += bytes.len();
        match tokio::time::timeout(STALL_TIMEOUT, pieces.send(Ok(Some(BackupResponse { file, bytes })))).await
        {
            Ok(Ok(())) => {}
            Ok(Err(_)) => return Err(AdminError::new(Code::Cancelled, "the client has left")),
            Err(_) => return Err(AdminError::precondition("the client read nothing for five minutes")),
        }
    }
}
