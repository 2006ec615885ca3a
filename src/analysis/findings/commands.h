/* The author of a script or a build changes commands, not functions. This finds the commands that
 * the end had to wait for: one long job, a script that sleeps, or a program that is run very often.
 */
#pragma once

#include "analysis/findings/delays.h"
#include "analysis/findings/findings-private.h"

void stk_find_slow_commands (StkFinder *finder, const StkDelays *delays);
