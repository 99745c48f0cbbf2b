"""What is a crawl doing? A small web application that answers on this machine alone."""
