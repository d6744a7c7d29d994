"""What every REST endpoint shares: access, errors, paging and the schema."""
