"""What `hmltc review` does behind its page: the journal of decisions, the queues and the search for topics."""
