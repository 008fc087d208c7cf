# One of a ring of four. Each dials the next; if one stops, traffic goes the other way round.
router: west
data-dir: data/west
amqp: { listen: 127.0.0.1:5702 }
grpc: { listen: 127.0.0.1:4031 }
management: { listen: 127.0.0.1:8191 }
queues:
  orders: {}
routing:
  listen: 127.0.0.1:4130
  connectors:
    north: { url: "http://127.0.0.1:4100" }
