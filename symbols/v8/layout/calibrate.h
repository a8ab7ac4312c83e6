/* Tries the layout on functions that the Isolate has compiled, whose source says what to expect. */
#pragma once

#include "symbols/v8/layout/isolate.h"

/*
 * Fails with -EAGAIN unless their names can be read. Sets the position tables' fields, if one way
 * of reading those makes sense.
 */
int v8_calibrate(struct v8_isolate *isolate, struct diag *d);
