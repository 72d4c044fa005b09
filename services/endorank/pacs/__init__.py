"""The bridge between a PACS and the gateway. Names, identifiers and dates go no further than this."""
