/* A goroutine is no thread of the kernel's, but its waits need a row. Its running stays with the
 * threads that ran it.
 */
#pragma once

/* A goroutine has this plus its own id as its tid. */
#define STK_FIRST_GOROUTINE_TID 1000000000
#define STK_MAIN_GOROUTINE_TID (STK_FIRST_GOROUTINE_TID + 1)
