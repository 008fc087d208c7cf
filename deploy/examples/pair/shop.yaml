# shop dials hq, and stores messages for it even before it has ever been seen.
router: shop
data-dir: data/shop
amqp: { listen: 127.0.0.1:5682 }
grpc: { listen: 127.0.0.1:4011 }
management: { listen: 127.0.0.1:8171 }
routing:
  connectors:
    hq: { url: "http://127.0.0.1:4100" }
  static-routes:
    hq: {}
jndi:
  aliases: { orders: orders@hq }
