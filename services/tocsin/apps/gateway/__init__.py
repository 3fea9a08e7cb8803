"""The gRPC gateway. Only `service` knows of Kafka and Redis."""
