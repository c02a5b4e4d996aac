"""Views of the journal, and checks on it: traces, the audit trail, and the signs of a run going wrong."""
