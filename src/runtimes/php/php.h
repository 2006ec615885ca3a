/* PHP 8, by the chain of calls that its executor keeps. */
#pragma once

#include "runtimes/runtime.h"

extern const StkRuntimeClass stk_php_class;
