/* A step that runs alone on a machine with idle CPUs costs more than its CPU time says. But that is
 * no fault in a program that never uses more than one. This finds the stacks that ran alone in a
 * run that kept several threads busy at other times.
 */
#pragma once

#include "profile/profile.h"

typedef enum
{
  STK_COMPANY_USUAL,
  STK_COMPANY_SERIAL,
  STK_COMPANY_STRAGGLER, /* in one of the threads that had shared the work */
} StkCompany;

/* The StkCompany of each stack. They last as long as the profile. */
const guint8 *stk_stack_companies_get (const StkProfile *profile);
