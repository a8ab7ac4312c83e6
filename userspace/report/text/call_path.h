/* A stack, shortened to the steps that tell how the loop got to the culprit and what that called.
 */
#pragma once

#include "userspace/report/text/page.h"

/* Would the path say more than the culprit's own name? */
bool call_path_tells(const struct verdict *verdict);
/* Adds the steps, outermost first, to the open paragraph. */
void call_path_put(struct page *page, const struct verdict *verdict);
