/* The application: one process for all windows, which each show one capture. */
#pragma once

#include <gio/gio.h>

GApplication *stk_application_new (void);
