/* GLib aborts when an allocation fails, and a control group's limit kills without a word. Either
 * looks like a crash. These make the command refuse in one line instead, wherever it happens. A
 * launched command is first waited for, and its failure decides the status.
 */
#pragma once

/* It changes nothing that a launched command would inherit. */
void stk_out_of_memory_prepare (void);

/* Starts a thread that watches the control group, if that has a limit. Not before a recording. */
void stk_out_of_memory_watch (void);

/* The work is done, so from now on the command ends with @status even so. */
void stk_out_of_memory_set_status (int status);
