#include "agent/state.h"

#include <linux/futex.h>

StkAgent stk_agent;
STK_THREAD_LOCAL StkAgentThread stk_agent_thread;

bool
stk_agent_is_recorder_alive (const StkRegion *region)
{
  return (atomic_load_explicit (&region->recorder, memory_order_relaxed) & FUTEX_TID_MASK) != 0;
}

bool
stk_agent_check_recorder (void)
{
  if (!stk_agent_records (STK_FEATURE_BASE))
    return false;
  if (stk_agent_is_recorder_alive (stk_agent.region))
    return true;

  atomic_store_explicit (&stk_agent.features, 0, memory_order_relaxed);
  return false;
}

void
stk_agent_count_loss (void)
{
  if (stk_agent.region != NULL)
    atomic_fetch_add (&stk_agent.region->n_lost_messages, 1);
}

void
stk_agent_note_unseen_frees (uint64_t ahead_ns)
{
  if (stk_agent_records (STK_FEATURE_HEAP))
    *stk_heap_get_unseen_time (&stk_agent.region->heap, *stk_agent.image) =
        stk_agent_now_ns () + ahead_ns;
}
