"""A second client of the switch, which relies on nothing but docs/protocol.md and the pages that it links.

It shares no code with libtrib, so test/system/test_second.py proves that those pages are enough. It also
guards the released wire format: if a change to the switch or libtrib needs an edit here, it breaks every
client in the field. Take facts from the pages, never from proto/.

One thread uses a connection, which is served only while a call waits. Clarity comes before speed.
"""
