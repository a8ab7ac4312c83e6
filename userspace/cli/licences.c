
#include "core/file.h"

/* Made by the build, which has another for the static binary. */
EMBED_TEXT(licences_text, "licences.txt");
