# One of a ring of four. Each dials the next; if one stops, traffic goes the other way round.
router: north
data-dir: data/north
amqp: { listen: 127.0.0.1:5672 }
grpc: { listen: 127.0.0.1:4001 }
management: { listen: 127.0.0.1:8161 }
queues:
  orders: {}
routing:
  listen: 127.0.0.1:4100
  connectors:
    east: { url: "http://127.0.0.1:4110" }
