# The hub. It needs no entry for a spoke, and parks what one sends to another that is away.
router: hq
data-dir: data/hq
include: [shared/topics.yaml]
amqp: { listen: 127.0.0.1:5672 }
grpc: { listen: 127.0.0.1:4001 }
management: { listen: 127.0.0.1:8161 }
queues:
  orders: { max-messages: 100000 }
routing:
  listen: 127.0.0.1:4100
