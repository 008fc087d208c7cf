# A spoke. It dials the hub, and has no open port for links.
router: shop1
data-dir: data/shop1
include: [shared/topics.yaml]
amqp: { listen: 127.0.0.1:5682 }
grpc: { listen: 127.0.0.1:4011 }
management: { listen: 127.0.0.1:8171 }
queues:
  orders: {}
routing:
  connectors:
    hq: { url: "http://127.0.0.1:4100" }
  static-routes:
    hq: {}
    shop2: { via: hq }
