# One of a ring of four. Each dials the next; if one stops, traffic goes the other way round.
router: east
data-dir: data/east
amqp: { listen: 127.0.0.1:5682 }
grpc: { listen: 127.0.0.1:4011 }
management: { listen: 127.0.0.1:8171 }
queues:
  orders: {}
routing:
  listen: 127.0.0.1:4110
  connectors:
    south: { url: "http://127.0.0.1:4120" }
