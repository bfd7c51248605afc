"""What the span formats share: one kind of span, and one interpreter that turns spans into a trace."""
