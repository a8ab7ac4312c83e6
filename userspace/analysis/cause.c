#include "userspace/analysis/cause.h"

const char *const cause_names[CAUSE_CNT] = { CAUSES(AS_NAME) };
const char *const evidence_text_keys[EVIDENCE_TEXT_CNT] = { EVIDENCE_TEXTS(AS_NAME) };
const char *const evidence_number_keys[EVIDENCE_NUMBER_CNT] = { EVIDENCE_NUMBERS(AS_NAME) };
