"""`judgekit discover`: failure modes from code, people and a judge, and a rubric that grades them."""
