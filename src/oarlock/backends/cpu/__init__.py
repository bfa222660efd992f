"""The CPU back end: schedules, vector code through LLVM, and a thread pool."""
