"""What is left to crawl and who may fetch it when: host queues, leases, politeness and the state database."""
