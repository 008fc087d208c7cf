//! One `Browse` call.

use std::future::poll_fn;
use std::sync::Arc;

use apus_kernel::facts::QueueDeclared;
use apus_kernel::services::{Consumer, ConsumerOptions, Delivery, Topics};
use apus_message::Kind;
use apus_proto::client::{BrowseRequest, BrowseResponse};
use tonic::Status;

use crate::caller::Caller;
use crate::messaging::Shared;
use crate::responses::{self, ResponseStream, Responses};
use crate::{mapping, status};

const MESSAGES_PER_TURN: u32 = 1024;

pub fn open(
    shared: &Arc<Shared>,
    caller: &Caller,
    request: BrowseRequest,
) -> Result<ResponseStream<BrowseResponse>, Status> {
    let address = status::parse_address(&request.address)?;
    // Taken for a queue, a topic's name might be made one, which would then get what is sent to that name.
    let names_topic = address.router.is_none()
        && shared.context.bus().get::<QueueDeclared>(&address.name).is_none()
        && address.name.parse().is_ok_and(|name| shared.context.service::<dyn Topics>().is_declared(&name));
    let address = address.or_kind(Some(if names_topic { Kind::Topic } else { Kind::Queue }));
    if address.kind == Some(Kind::Topic) {
        return Err(Status::invalid_argument(format!(
            "`{address}` holds no messages; only a queue can be browsed"
        )));
    }
    let selector = status::parse_selector(&request.selector)?;
    let options = ConsumerOptions { selector, browse: true, ..caller.consumer_options() };
    let browser = caller.opened("browser", &address, caller.destinations().consumer(&address, &options))?;

    let (responses, stream) = responses::channel(None);
    shared.spawn_until(shared.context.stopping().clone(), async move {
        let ending = tokio::select! {
            biased;
            () = responses.closed() => return,
            ending = copy_all(browser, &responses, request.headers_as_properties) => ending,
        };
        responses::end(responses, ending).await;
    });
    Ok(stream)
}

async fn copy_all(
    mut browser: Box<dyn Consumer>,
    responses: &Responses<BrowseResponse>,
    headers_as_properties: bool,
) -> Result<(), Status> {
    let mut deliveries = Vec::new();
    while let Ok(place) = responses.reserve().await {
        browser.set_credit(MESSAGES_PER_TURN);
        if !status::has_deliveries(poll_fn(|cx| browser.poll_take(cx, &mut deliveries)).await)? {
            break;
        }
        let copy = |Delivery { message, .. }| {
            Ok(BrowseResponse { message: Some(mapping::to_client(&message, headers_as_properties)) })
        };
        place.send(deliveries.drain(..).map(copy).collect());
    }
    Ok(())
}
