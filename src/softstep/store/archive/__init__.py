"""The WARC files, in a folder or in S3."""
