/* CoreCLR, the runtime of .NET. All its methods are machine code with frame pointers, so the
 * unwinder finds them, and they lack only names. The runtime itself lists those: see
 * agent/runtime/dotnet.c.
 */
#pragma once

#include "runtimes/runtime.h"

extern const StkRuntimeClass stk_dotnet_class;
