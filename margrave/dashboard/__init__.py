"""The ledger as web pages: served by ``margrave dashboard``, or written to one file by ``margrave report``."""
