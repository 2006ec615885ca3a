/* The readers of an rwlock share its blame, but no call tells how many there are. So the wrappers
 * read that from the lock itself. */
#pragma once

/* Finds out where this glibc keeps that number. */
__attribute__ ((visibility ("hidden"))) void stk_rwlock_learn_layout (void);
