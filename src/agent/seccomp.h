/* The kernel can't be asked what a filter would do to a call, short of making it. This runs the
 * filter as the kernel would. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>

/* The filter's verdict on @call. A filter with no steps kills. */
__attribute__ ((visibility ("hidden"))) uint32_t
stk_seccomp_run (const struct sock_filter *steps, size_t n_steps, const struct seccomp_data *call);
