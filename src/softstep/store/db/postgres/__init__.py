"""The database on a PostgreSQL server. Only `connection` imports the driver."""
