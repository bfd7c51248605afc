"""What users write: a rubric, and the files that a project starts from."""

from judgekit.rubric.criterion import Criterion, FewShotExample
from judgekit.rubric.rubric import AnyRubric, Rubric, starter_rubrics

__all__ = ["AnyRubric", "Criterion", "FewShotExample", "Rubric", "starter_rubrics"]
