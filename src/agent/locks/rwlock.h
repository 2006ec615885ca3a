/* The wrappers of pthread rwlocks, which read the number of readers from the lock itself. */
#pragma once

/* Finds out where this glibc keeps that number. */
__attribute__ ((visibility ("hidden"))) void stk_rwlock_learn_layout (void);
