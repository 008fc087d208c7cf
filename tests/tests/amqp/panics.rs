//! A bug that strikes while one client is served costs that client its connection, and no more.

use std::sync::Arc;

use apus_amqp::{Attach, Outcome, Terminus};
use apus_client::Client;
use apus_kernel::facts::ListenerBound;
use apus_kernel::services::{Aliases, Queues};
use apus_message::Address;

use crate::peer::{Peer, counted, text};
use crate::router::Router;

struct Bug;

impl Aliases for Bug {
    fn follow(&self, address: &Address) -> Option<Address> {
        assert!(address.name != "bug", "this panic is planned");
        None
    }
}

fn router_with_a_bug() -> Router {
    let router = Router::start("queues: { orders: {} }\ngrpc: { listen: 127.0.0.1:0 }");
    router.context().service::<dyn Queues>().set_aliases(Arc::new(Bug));
    router
}

#[test]
fn a_panic_in_an_amqp_connection_returns_its_messages_and_spares_the_others() {
    let router = router_with_a_bug();
    let (mut victim, mut other) = (Peer::named(&router, "till"), Peer::connect(&router));
    other.fill("orders", ["a", "b"].map(text));
    let coordinator = victim.coordinator();
    let (id, link) = (victim.declare(coordinator), victim.receiver("orders", 0));
    let held = victim.drain(link);
    victim.wire.engine.settle_in(id, held[0].receipt.unwrap(), Outcome::Accepted);

    victim.wire.engine.attach(victim.session.unwrap(), Attach::sender("fatal", Terminus::at("bug"))).unwrap();
    while victim.wire.exchange(|_, _| Ok(())).is_ok() {}

    let link = other.receiver("orders", 0);
    assert_eq!(counted(&other.drain(link)), [("a", 1), ("b", 1)]);
    Peer::named(&router, "till").fill("orders", [text("c")]);
}

#[test]
fn a_panic_in_a_grpc_call_fails_that_call_alone() {
    let router = router_with_a_bug();
    let address = router.context().bus().get::<ListenerBound>("grpc").unwrap().address;
    router.runtime.block_on(async {
        let client = Client::new(format!("http://{address}").parse().unwrap());
        let mut sender = client.sender("orders").await.unwrap();
        assert!(client.sender("bug").await.is_err());
        sender.send(apus_client::text("a")).await.unwrap();
        sender.finish().await.unwrap();
    });
    assert_eq!(router.depth("orders"), 1);
}
