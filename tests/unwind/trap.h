/* Has the calling thread get SIGTRAP after each of its instructions, but for the handler's. */
#pragma once

#include <stdbool.h>

/* Call it before each switching on. */
void trap_prepare (void);
/* The first trap comes in the caller. */
void trap_switch (bool is_on);
/* The last thing that the handler does. */
void trap_end_handler (void);
