//! fe2o3-amqp as the client, which shares no code with the router.

use apus_tests::wire::PATIENCE;
use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::link::SenderAttachError;
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::definitions::{AmqpError, ReceiverSettleMode};
use fe2o3_amqp::types::messaging::{ApplicationProperties, Header, Message, Properties};
use fe2o3_amqp::{Connection, Receiver, Sender, Session};

use crate::router::Router;

fn run(router: &Router, test: impl Future<Output = ()>) {
    router.runtime.block_on(async { tokio::time::timeout(PATIENCE, test).await }).unwrap();
}

async fn connect(router: &Router, sasl: Option<SaslProfile>) -> (ConnectionHandle<()>, SessionHandle<()>) {
    let mut builder = Connection::builder().container_id("test").max_frame_size(4096);
    builder.sasl_profile = sasl;
    let mut connection = builder.open(format!("amqp://{}", router.address()).as_str()).await.unwrap();
    let session = Session::begin(&mut connection).await.unwrap();
    (connection, session)
}

#[test]
fn a_message_of_many_frames_passes_with_its_header_and_properties_after_any_login() {
    let router = Router::with_orders();
    let plain = SaslProfile::Plain { username: "till".into(), password: "anything".into() };
    for sasl in [None, Some(SaslProfile::Anonymous), Some(plain)] {
        run(&router, async {
            let (mut connection, mut session) = connect(&router, sasl).await;
            let message = Message::builder()
                .header(Header::builder().durable(true).priority(7).build())
                .properties(Properties::builder().message_id(17_u64).subject("new").build())
                .application_properties(ApplicationProperties::builder().insert("amount", 250).build())
                .value("grüß ".repeat(50_000))
                .build();
            let mut sender = Sender::attach(&mut session, "in", "orders").await.unwrap();
            assert!(sender.send(message.clone()).await.unwrap().is_accepted());

            let mut receiver = Receiver::attach(&mut session, "out", "orders").await.unwrap();
            let delivery = receiver.recv::<String>().await.unwrap();
            let got = delivery.message();
            let header = Header { first_acquirer: true, ..message.header.unwrap() };
            assert_eq!((&got.header, &got.properties), (&Some(header), &message.properties));
            assert_eq!(got.application_properties, message.application_properties);
            assert!(got.body == message.body.0);
            receiver.accept(&delivery).await.unwrap();

            sender.close().await.unwrap();
            receiver.close().await.unwrap();
            session.end().await.unwrap();
            connection.close().await.unwrap();
        });
        assert_eq!(router.depth("orders"), 0);
    }
}

#[test]
fn more_messages_than_any_credit_keep_their_order_in_both_settle_modes() {
    let router = Router::with_orders();
    for mode in [ReceiverSettleMode::First, ReceiverSettleMode::Second] {
        run(&router, async {
            let (mut connection, mut session) = connect(&router, None).await;
            let sender = Sender::builder().name("in").target("orders").receiver_settle_mode(mode.clone());
            let mut sender = sender.attach(&mut session).await.unwrap();
            let mut outcomes = Vec::new();
            for number in 0..3000_i32 {
                outcomes.push(sender.send_batchable(number).await.unwrap());
            }
            for outcome in outcomes {
                assert!(outcome.await.unwrap().is_accepted());
            }

            let receiver = Receiver::builder().name("out").source("orders").receiver_settle_mode(mode);
            let mut receiver = receiver.attach(&mut session).await.unwrap();
            for number in 0..3000 {
                let delivery = receiver.recv::<i32>().await.unwrap();
                assert_eq!(*delivery.body(), number);
                receiver.accept(&delivery).await.unwrap();
            }
            sender.close().await.unwrap();
            receiver.close().await.unwrap();
            session.end().await.unwrap();
            connection.close().await.unwrap();
        });
        assert_eq!(router.depth("orders"), 0);
    }
}

#[test]
fn an_unknown_address_is_refused_by_name() {
    let router = Router::with_orders();
    run(&router, async {
        let (_connection, mut session) = connect(&router, None).await;
        let refusal = Sender::attach(&mut session, "in", "odrers").await.unwrap_err();
        let SenderAttachError::RemoteClosedWithError(error) = refusal else { panic!("{refusal:?}") };
        assert_eq!(error.condition, AmqpError::NotFound.into());
        assert!(error.description.unwrap().contains("`odrers`"));
    });
}
