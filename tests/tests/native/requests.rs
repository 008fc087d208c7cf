use std::time::Duration;

use apus_client::{Code, Error, Message, PropertyKind, text};

use crate::site::{Site, body};
use crate::{assert_refused, browse, hq, hq_and_shop, send, with};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Answers the next request in `orders`, after sending the same way a reply that is not its own.
async fn answer_after_a_stray(site: &Site) -> String {
    let mut inbox = site.inbox("orders").await;
    let request = inbox.next().await;
    inbox.close().await;
    let reply = |id: &str, body| Message { correlation_id: Some(id.into()), ..text(body) };
    send(&site.client, request.reply_to(), [reply("other", "stray"), reply(request.message_id(), "yes")])
        .await;
    request.reply_to().into()
}

#[tokio::test]
async fn a_reply_finds_its_way_to_the_requesters_own_queue_or_ad_hoc_topic_from_another_router() {
    let (hq, shop) = hq_and_shop("queues: { replies: {} }\nad-hoc-topic-prefixes: [REPLY_]").await;
    let to_queue =
        Message { reply_to: Some("replies".into()), message_id: Some("it's 17".into()), ..text("tea?") };
    let to_topic = with(text("tea?"), "JMSReplyToName", PropertyKind::String("REPLY_17".into()));

    for (request, expected) in [(to_queue, "replies@shop"), (to_topic, "REPLY_17@shop")] {
        let (reply, reply_to) =
            tokio::join!(shop.client.request("orders@hq", request, TIMEOUT), answer_after_a_stray(&hq));
        assert_eq!((body(&reply.unwrap()), reply_to.as_str()), ("yes", expected));
    }
    assert_eq!(browse(&shop.client, "replies", None).await, ["stray"]);
}

#[tokio::test]
async fn a_request_fails_in_time_without_a_reply_and_at_once_without_a_way_for_one() {
    let hq = hq().await;
    let unanswered = hq.client.request("orders", text("tea?"), Duration::from_millis(50)).await;
    assert!(matches!(unanswered, Err(Error::NoReply { .. })), "{unanswered:?}");

    let without_prefix = with(text("tea?"), "JMSReplyToName", PropertyKind::String("REPLY_17".into()));
    assert_refused(hq.client.request("orders", without_prefix, TIMEOUT).await, Code::NotFound, "REPLY_17");
    assert_eq!(hq.depth("orders").await, 1);
}
