#pragma once

/* Of the works that are built into this binary. */
const char *licences_text(void);
