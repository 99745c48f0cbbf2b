"""What does a crawl add up to? Figures, a server survey and manners, as a record and as one HTML file."""
