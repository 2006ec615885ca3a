#include "annotated.c" // NOLINT(bugprone-suspicious-include)
