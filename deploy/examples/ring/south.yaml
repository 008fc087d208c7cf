# One of a ring of four. Each dials the next; if one stops, traffic goes the other way round.
router: south
data-dir: data/south
amqp: { listen: 127.0.0.1:5692 }
grpc: { listen: 127.0.0.1:4021 }
management: { listen: 127.0.0.1:8181 }
queues:
  orders: {}
routing:
  listen: 127.0.0.1:4120
  connectors:
    west: { url: "http://127.0.0.1:4130" }
