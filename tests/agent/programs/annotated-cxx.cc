// The C names stay, so that one test serves both.
#include "agent/stoker.h"

extern "C"
{
#include "annotated.c" // NOLINT(bugprone-suspicious-include)
}
