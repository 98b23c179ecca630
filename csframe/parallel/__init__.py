"""Work spread over cores or a cluster."""
