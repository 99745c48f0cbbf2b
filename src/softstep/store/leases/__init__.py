"""Which worker may ask which server, and when."""
