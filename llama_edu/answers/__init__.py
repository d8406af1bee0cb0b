"""Running a learner's code and judging what it returns, for the exercises and the stages alike."""
