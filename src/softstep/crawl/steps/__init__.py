"""What is done for a URL. crawl/pipeline.py gives the order."""
