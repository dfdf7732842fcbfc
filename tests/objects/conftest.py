from buckets import bucket, s3_server  # noqa: F401
