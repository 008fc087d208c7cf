# A spoke. It dials the hub, and has no open port for links.
router: shop2
data-dir: data/shop2
include: [shared/topics.yaml]
amqp: { listen: 127.0.0.1:5692 }
grpc: { listen: 127.0.0.1:4021 }
management: { listen: 127.0.0.1:8181 }
queues:
  orders: {}
routing:
  connectors:
    hq: { url: "http://127.0.0.1:4100" }
  static-routes:
    hq: {}
    shop1: { via: hq }
