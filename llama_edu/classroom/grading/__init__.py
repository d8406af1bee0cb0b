"""`llama-edu grade`: from a class's hand-ins to marks, feedback and a summary."""
