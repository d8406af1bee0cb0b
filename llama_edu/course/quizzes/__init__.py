"""Questions whose numbers vary with a seed. Importing a part registers its questions."""

from llama_edu.course.quizzes import part_1, part_2  # noqa: F401
