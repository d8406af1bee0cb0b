"""What the notebooks import. docs/api.md lists what is public."""

from llama_edu.course.byte_pairs import stories, vocabulary
from llama_edu.course.chapter import start
from llama_edu.course.damage import Damage
from llama_edu.course.diagrams import diagram
from llama_edu.course.display import rounded, show_source, table, varies
from llama_edu.course.exercises.exercise import exercise
from llama_edu.course.exercises.own_llama import own_llama
from llama_edu.course.exercises.tutor import check, hint, solution, summary
from llama_edu.course.notes import claim, note
from llama_edu.course.own_file import check_stage, my_llama
from llama_edu.course.quizzes.quiz import quiz
from llama_edu.course.timing import best_times
from llama_edu.course.tuning import chat_model, tuning_data

__all__ = [
    "Damage",
    "best_times",
    "chat_model",
    "check",
    "check_stage",
    "claim",
    "diagram",
    "exercise",
    "hint",
    "my_llama",
    "note",
    "own_llama",
    "quiz",
    "rounded",
    "show_source",
    "solution",
    "start",
    "stories",
    "summary",
    "table",
    "tuning_data",
    "varies",
    "vocabulary",
]
