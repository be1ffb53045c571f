"""Apache Kafka, through kafka-python. Nothing is imported here, to keep the publisher light."""
