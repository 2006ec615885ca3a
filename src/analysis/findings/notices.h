/* A view that says "nobody waited" misleads if a process could not be watched, and a view that
 * repeats every notice buries the one that matters. So each kind of notice has the topics whose
 * figures it puts in doubt, and a view shows the notices of its own topic.
 *
 * The topics follow from the kind alone, so old captures have them too. A kind that is not listed
 * in notices.c, as one from a newer Stoker, affects every topic.
 */
#pragma once

#include "analysis/metrics/metric.h"

/* A set of topics: 1 << StkTopic for each. */
typedef guint StkTopics;

#define STK_TOPICS_ALL (~(StkTopics) 0)

/* @kind is that of a notice or a quality note of @profile. The set is empty if no figure suffers.
 */
StkTopics stk_notice_get_topics (const StkProfile *profile, const char *kind);

/* The names of @topics for scripts: "cpu", "waiting", "memory" and "locks". Free only the array. */
const char **stk_topics_list_names (StkTopics topics);

/* The notices of @profile that affect one of @topics, each as a line with its remedy. It
 * leaves out that the file is truncated or had lines skipped, which the profile's info tells.
 */
GStrv stk_notices_list (const StkProfile *profile, StkTopics topics);
