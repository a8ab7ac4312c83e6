/* What the inspector told, as JSON. Lag and slow I/O have node-loop-detective's fields, and more.
 */
#pragma once

#include "userspace/report/json/writer.h"
#include "userspace/report/render.h"

/* lagEvents and slowIOEvents, and the members that sum them up. */
void json_inspection_members(struct json_writer *writer, const struct report *report);
