# Two routers. hq has the queue and waits to be dialled.
router: hq
data-dir: data/hq
amqp: { listen: 127.0.0.1:5672 }
grpc: { listen: 127.0.0.1:4001 }
management: { listen: 127.0.0.1:8161 }
queues:
  orders: {}
routing:
  listen: 127.0.0.1:4100
