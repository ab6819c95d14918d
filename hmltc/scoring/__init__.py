"""From scores to topics, reasons and measures."""
