"""Measures Apus beside Artemis and RabbitMQ, and as it grows. `make bench` runs it."""
