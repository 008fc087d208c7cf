//! Lost connections and routers. The duplicate window is off, so only the stored counts can be at work.

use std::time::Duration;

use apus_client::{Client, Code, CommitError, ConsumerOptions, Error, Transaction, text};

use crate::site::{Site, body, eventually, in_time};
use crate::wire::{Loss, Wire};
use crate::{KEYS, browse, next};

fn keys() -> String {
    format!("{KEYS}\nduplicate-window: 0\ngrpc: {{ listen: 127.0.0.1:0 }}")
}

async fn start() -> Site {
    Site::start_in(tempfile::tempdir().unwrap(), "hq", &keys()).await
}

async fn restart(site: Site) -> Site {
    Site::start_in(site.stop().await, "hq", &keys()).await
}

async fn holds(site: &Site, queue: &str, messages: u64) {
    eventually("messages to arrive", async || (site.depth(queue).await == messages).then_some(())).await;
}

fn sending(bodies: &[&str]) -> Transaction {
    let mut transaction = Transaction::default();
    bodies.iter().for_each(|body| transaction.send("orders", text(*body)));
    transaction
}

fn either(first: &Site, second: &Site) -> Client {
    Client::new(format!("{},{}", first.client.url(), second.client.url()).parse().unwrap())
}

#[tokio::test]
async fn a_commit_happens_once_whether_it_or_its_answer_is_lost() {
    let hq = start().await;
    let wire = Wire::to(&hq).await;
    // The router takes the old connection for alive, and so its client id for being in use.
    let mut transactor = wire.client().with_client_id("till").transactor().await.unwrap();

    for (loss, bodies, arrived) in [(Loss::Responses, ["a", "b"], 2), (Loss::Requests, ["c", "d"], 2)] {
        wire.lose(loss);
        let (transaction, cut) = (sending(&bodies), async {
            wire.has_lost(1).await;
            holds(&hq, "orders", arrived).await;
            wire.cut(&hq);
        });
        in_time("the commit", async { tokio::join!(transactor.commit(&transaction), cut).0 }).await.unwrap();
    }

    assert_eq!(browse(&hq.client, "orders", None).await, ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn a_restarted_router_still_knows_what_was_committed_and_sent() {
    let hq = start().await;
    let wire = Wire::to(&hq).await;
    let client = wire.client();
    let (mut transactor, mut sender) =
        (client.transactor().await.unwrap(), client.resumable_sender("audit").await.unwrap());

    wire.lose(Loss::Responses);
    sender.send(text("sent")).await.unwrap();
    let committing = tokio::spawn(async move { transactor.commit(&sending(&["committed"])).await });
    holds(&hq, "orders", 1).await;
    holds(&hq, "audit", 1).await;
    let hq = restart(hq).await;
    wire.cut(&hq);

    in_time("the commit", committing).await.unwrap().unwrap();
    assert_eq!(in_time("the confirm", sender.finish()).await, Ok(1));
    assert_eq!((hq.depth("orders").await, hq.depth("audit").await), (1, 1));
}

#[tokio::test]
async fn a_router_that_does_not_know_the_token_leaves_the_commit_in_doubt() {
    let (hq, rebuilt) = (start().await, start().await);
    let wire = Wire::to(&hq).await;
    let mut transactor = wire.client().transactor().await.unwrap();

    wire.lose(Loss::Responses);
    let committing = tokio::spawn(async move { transactor.commit(&sending(&["tea"])).await });
    holds(&hq, "orders", 1).await;
    wire.cut(&rebuilt);

    let failure = in_time("the commit", committing).await.unwrap().unwrap_err();
    assert!(
        matches!(failure, CommitError::InDoubt(Error::Refused { code: Code::DataLoss, .. })),
        "{failure:?}"
    );
    assert_eq!(rebuilt.depth("orders").await, 0);
}

#[tokio::test]
async fn a_resumable_sender_delivers_each_message_once_and_in_order_through_many_breaks() {
    let hq = start().await;
    let wire = Wire::to(&hq).await;
    let mut sender = wire.client().resumable_sender("orders").await.unwrap();
    let bodies: Vec<_> = (0..3000).map(|number| format!("{number:<200}")).collect();

    for (round, bodies) in bodies.chunks(300).enumerate() {
        // The first half of a round is on its way, or partly confirmed, when the losses begin.
        for (index, body) in bodies.iter().enumerate() {
            sender.send(text(body)).await.unwrap();
            if index == 150 {
                tokio::task::yield_now().await;
                wire.lose(if round % 2 == 0 { Loss::Responses } else { Loss::Requests });
            }
        }
        wire.has_lost(1).await;
        wire.cut(&hq);
        in_time("the confirms", sender.flush()).await.unwrap();
    }

    assert_eq!(sender.finish().await, Ok(3000));
    assert!(browse(&hq.client, "orders", None).await == bodies);
}

#[tokio::test]
async fn a_move_whose_consumer_was_lost_is_rolled_back_and_its_messages_come_again() {
    let hq = start().await;
    hq.send("audit", ["tea"]).await;
    let wire = Wire::to(&hq).await;
    let client = wire.client();
    let mut consumer = client.consumer("audit", ConsumerOptions::default()).await.unwrap();
    let mut transactor = client.transactor().await.unwrap();
    let mut transaction = sending(&["tea"]);
    let delivery = next(&mut consumer).await;
    transaction.acknowledge(&consumer, [delivery.id]);

    let hq = restart(hq).await;
    wire.cut(&hq);
    let failure = in_time("the commit", transactor.commit(&transaction)).await.unwrap_err();
    assert!(matches!(failure, CommitError::Redelivered(_)), "{failure:?}");

    let again = next(&mut consumer).await;
    let mut with_old_id = sending(&["tea"]);
    with_old_id.acknowledge(&consumer, [1]);
    assert!(matches!(transactor.commit(&with_old_id).await, Err(CommitError::Redelivered(_))));
    let mut transaction = sending(&["tea"]);
    transaction.acknowledge(&consumer, [again.id]);
    transactor.commit(&transaction).await.unwrap();
    assert_eq!((hq.depth("audit").await, hq.depth("orders").await), (0, 1));
}

#[tokio::test]
async fn with_nothing_in_doubt_every_kind_of_call_goes_on_at_the_next_router() {
    let (first, second) = (start().await, start().await);
    let (client, late) = (either(&first, &second), either(&first, &second));
    let mut consumer = client.consumer("audit", ConsumerOptions::default()).await.unwrap();
    let (mut transactor, mut sender) =
        (client.transactor().await.unwrap(), client.resumable_sender("orders").await.unwrap());
    transactor.commit(&sending(&["here"])).await.unwrap();
    assert_eq!(first.depth("orders").await, 1);

    first.stop().await;
    second.send("audit", ["tea"]).await;

    assert_eq!(body(&next(&mut consumer).await.message), "tea");
    transactor.commit(&sending(&["committed"])).await.unwrap();
    sender.send(text("sent")).await.unwrap();
    sender.finish().await.unwrap();
    assert_eq!(browse(&late, "orders", None).await, ["committed", "sent"]);
}

#[tokio::test]
async fn messages_in_doubt_are_never_sent_to_another_router() {
    let (first, second) = (start().await, start().await);
    let client = either(&first, &second).with_reconnect_for(Duration::from_millis(300));
    let mut sender = client.resumable_sender("tiny").await.unwrap();
    for body in ["a", "b", "waits"] {
        sender.send(text(body)).await.unwrap();
    }
    holds(&first, "tiny", 2).await;

    first.stop().await;

    let failure = in_time("the sender to give up", sender.finish()).await.unwrap_err();
    assert_eq!((failure.confirmed, failure.in_doubt, second.depth("tiny").await), (2, 1, 0));
}
