"""What accumulates: amounts, lists and documents.

At ingest, a tagger labels spans of each user's passage. All else is a pure function of the
passages that are left, so arrival order cannot matter, and a delete or an erasure needs no repair.
"""
