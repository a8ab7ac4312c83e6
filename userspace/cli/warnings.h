#pragma once

#include "core/diag.h"

/* Prints each warning on standard error, as a line that the terminal obeys none of. */
extern const struct warner stderr_warner;
