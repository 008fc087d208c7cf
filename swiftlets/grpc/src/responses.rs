//! The responses of a streaming call, which pass from its task to the connection a batch at a time.

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

pub type Batch<T> = Vec<Result<T, Status>>;

/// It holds one batch, so a client that does not read stops its call instead of filling memory.
pub type Responses<T> = mpsc::Sender<Batch<T>>;

pub type ResponseStream<T> = BoxStream<'static, Result<T, Status>>;

/// The stream opens with `first`, if there is one. It ends with OK only after an empty batch, so that a call whose task
/// is cut off can never look successful.
pub fn channel<T: Send + 'static>(first: Option<T>) -> (Responses<T>, ResponseStream<T>) {
    let (responses, batches) = mpsc::channel::<Batch<T>>(1);
    let rest = ReceiverStream::new(batches)
        .chain(stream::iter([vec![Err(crate::status::stopping())]]))
        .take_while(|batch| std::future::ready(!batch.is_empty()))
        .flat_map(stream::iter);
    (responses, stream::iter(first.map(Ok)).chain(rest).boxed())
}

pub async fn end<T>(responses: Responses<T>, outcome: Result<(), Status>) {
    // It fails only if the client has left, and then nobody is there to be told.
    let _ = responses.send(outcome.err().map(Err).into_iter().collect()).await;
}
