/* The size of an input, in words. Each gives NULL if it is not known; the caller frees the text. */
#pragma once

#include "userspace/analysis/cause.h"

/* "of 48 MB", which follows the operation's name; "on a subject of 31 characters"; "sorting ..." */
char *input_phrase(const struct evidence *evidence);
/* The same, where no operation or pattern has been named: "JSON.parse of 48 MB". */
char *input_clause(const struct evidence *evidence);
char *growth_sentence(const struct evidence *evidence);
