"""Questions whose numbers vary with a seed. Importing a part registers its questions."""

from llama_edu.course.quizzes import part_1, part_2, part_3  # noqa: F401
