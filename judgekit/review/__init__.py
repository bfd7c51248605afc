"""The review loop: a queue of rows for people to answer, and their labels coming back."""

from judgekit.review.changes import Update
from judgekit.review.export import Export, export_review
from judgekit.review.update import Labels, gather_labels, labelled_ids, refresh

__all__ = ["Export", "Labels", "Update", "export_review", "gather_labels", "labelled_ids", "refresh"]
