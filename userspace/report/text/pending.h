/* What one loop waits for, in a dump. */
#pragma once

#include "core/facts/pending.h"
#include "userspace/report/text/page.h"

void text_pending(struct page *page, const struct loop_pending *loop, enum thread_role role);
