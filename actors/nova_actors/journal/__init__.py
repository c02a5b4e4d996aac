"""The journal: the one record of what each run did."""
