"""The results of the studies, each beside the page that reports it in a terminal or as HTML."""
